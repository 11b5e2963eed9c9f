{{- $tls := .Values.tls }}
{{- /* An upgrade with --reuse-values has none of the values that are newer than its release. */}}
{{- $collectorCa := .Values.tracing.caSecret | default dict }}
{{- $files := dict "tokens" .Values.auth.tokensSecret "database-ca" .Values.database.caSecret "collector-ca" $collectorCa }}
{{- if not $tls.providedByMesh }}
  {{- $files = merge $files (dict "tls" (dict "name" $tls.secretName) "client-ca" $tls.clientCaSecret) }}
{{- else if $tls.clientCaSecret.name }}
  {{- fail "tls.clientCaSecret has no effect with tls.providedByMesh; have the mesh check clients" }}
{{- end }}
{{- if eq (int .Values.ports.grpc) (int .Values.ports.http) }}
  {{- fail "ports.grpc and ports.http must differ" }}
{{- end }}
{{- range $flag, $_ := .Values.settings }}
  {{- /* A flag would overrule the chart's variable, or show a secret in the pod's arguments. */}}
  {{- if regexMatch "^((http-)?listen|drain-delay|shutdown-timeout|replica-name|tokens-file|tls-.*|.*-url|redis-(password|mode|sentinel-master))$" $flag }}
    {{- fail (printf "settings.%s is set by the chart: use its own value in values.yaml" $flag) }}
  {{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "stockade.name" . }}
  labels:
    {{- include "stockade.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    type: RollingUpdate
    # One extra pod at a time, since each takes database connections.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 5
  selector:
    matchLabels:
      {{- include "stockade.replicas" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "stockade.labels" . | fromYaml) (include "stockade.replicas" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "stockade.pod" . | nindent 6 }}
      # The process exits within 5 s of its timeout.
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 10 }}
      topologySpreadConstraints:
        {{- range .Values.topologySpread.keys }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: {{ $.Values.topologySpread.whenUnsatisfiable }}
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "stockade.replicas" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: stockade
          {{- include "stockade.container" . | nindent 10 }}
          # As flags, so that a misspelt setting stops the rollout; a variable would be ignored.
          args:
            - serve
            {{- range $flag, $value := .Values.settings }}
            {{- /* toJson keeps a large number out of exponent form. */}}
            - {{ printf "--%s=%s" $flag (ternary $value (toJson $value) (kindIs "string" $value)) | quote }}
            {{- end }}
          env:
            - name: STOCKADE_REPLICA_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: STOCKADE_LISTEN, value: "{{ .Values.listenAddress }}:{{ .Values.ports.grpc }}"}
            - {name: STOCKADE_HTTP_LISTEN, value: "{{ .Values.listenAddress }}:{{ .Values.ports.http }}"}
            - {name: STOCKADE_DRAIN_DELAY, value: {{ .Values.shutdown.delaySeconds }}s}
            - {name: STOCKADE_SHUTDOWN_TIMEOUT, value: {{ .Values.shutdown.timeoutSeconds }}s}
            - {name: STOCKADE_TOKENS_FILE, value: /etc/stockade/tokens/value}
            {{- if $tls.providedByMesh }}
            - {name: STOCKADE_TLS_PROVIDED_BY_MESH, value: "true"}
            {{- else }}
            - {name: STOCKADE_TLS_CERT_FILE, value: /etc/stockade/tls/tls.crt}
            - {name: STOCKADE_TLS_KEY_FILE, value: /etc/stockade/tls/tls.key}
            {{- end }}
            {{- if $tls.clientCaSecret.name }}
            - {name: STOCKADE_TLS_CLIENT_CA_FILE, value: /etc/stockade/client-ca/value}
            {{- end }}
            {{- include "stockade.secretEnv" (list "STOCKADE_DATABASE_URL" .Values.database.urlSecret) | nindent 12 }}
            {{- include "stockade.secretEnv" (list "STOCKADE_STANDBY_URL" .Values.database.standbyUrlSecret) | nindent 12 }}
            {{- include "stockade.databaseTlsEnv" . | nindent 12 }}
            {{- if .Values.redis.urlSecret.name }}
            {{- include "stockade.secretEnv" (list "STOCKADE_REDIS_URL" .Values.redis.urlSecret) | nindent 12 }}
            {{- include "stockade.secretEnv" (list "STOCKADE_REDIS_PASSWORD" .Values.redis.passwordSecret) | nindent 12 }}
            - {name: STOCKADE_REDIS_MODE, value: {{ .Values.redis.mode }}}
            - {name: STOCKADE_REDIS_SENTINEL_MASTER, value: {{ quote .Values.redis.sentinelMaster }}}
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ $.Values.tracing.protocol | default "grpc" }}}
            {{- if $collectorCa.name }}
            - {name: OTEL_EXPORTER_OTLP_CERTIFICATE, value: /etc/stockade/collector-ca/value}
            {{- end }}
            - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
            - {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote $.Values.tracing.sampleRatio }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: {{ .Values.ports.grpc }}}
            - {name: http, containerPort: {{ .Values.ports.http }}}
          # Only readiness follows the primary: restarting a replica does not bring a database back.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- include "stockade.secretMounts" $files | indent 12 }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "stockade.secretVolumes" $files | indent 8 }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
