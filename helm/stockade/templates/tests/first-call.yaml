{{- $test := .Values.test }}
{{- $isPlain := .Values.tls.providedByMesh }}
{{- $files := ternary dict (dict "ca" $test.caSecret "client" (dict "name" $test.clientSecretName)) $isPlain }}
# Lists stock through the Service, which takes TLS, a token and the primary.
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "stockade.name" . }}-test
  labels:
    {{- merge (include "stockade.labels" . | fromYaml) (dict "app.kubernetes.io/component" "test") .Values.podLabels | toYaml | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "stockade.pod" . | nindent 2 }}
  containers:
    - name: call
      {{- include "stockade.container" . | nindent 6 }}
      {{- include "stockade.taskResources" . | nindent 6 }}
      args: [stock, list, --limit=5]
      env:
        - {name: STOCKADE_ENDPOINT, value: "{{ ternary "http" "https" $isPlain }}://{{ include "stockade.address" . }}"}
        {{- include "stockade.secretEnv" (list "STOCKADE_TOKEN" $test.tokenSecret) | nindent 8 }}
        {{- if and (not $isPlain) $test.caSecret.name }}
        - {name: STOCKADE_CA_FILE, value: /etc/stockade/ca/value}
        {{- end }}
        {{- if and (not $isPlain) $test.clientSecretName }}
        - {name: STOCKADE_CLIENT_CERT_FILE, value: /etc/stockade/client/tls.crt}
        - {name: STOCKADE_CLIENT_KEY_FILE, value: /etc/stockade/client/tls.key}
        {{- end }}
      volumeMounts:
        {{- include "stockade.secretMounts" $files | indent 8 }}
  volumes:
    {{- include "stockade.secretVolumes" $files | indent 4 }}
