{{/* Short enough to take a suffix and stay a DNS label. */}}
{{- define "stockade.name" -}}
{{- $name := ternary .Release.Name (printf "%s-stockade" .Release.Name) (contains "stockade" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "stockade.release" -}}
app.kubernetes.io/name: stockade
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Selects the replicas, and not the migration or test pods. */}}
{{- define "stockade.replicas" -}}
{{ include "stockade.release" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "stockade.labels" -}}
{{ include "stockade.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The PromQL matchers for this release's series. */}}
{{- define "stockade.series" -}}
namespace="{{ .Release.Namespace }}", job="{{ include "stockade.name" . }}"
{{- end }}

{{- define "stockade.address" -}}
{{ include "stockade.name" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{/* What every pod shares. With stockade.container, it meets the "restricted" Pod Security level. */}}
{{- define "stockade.pod" -}}
automountServiceAccountToken: false
# A Service would otherwise add variables that look like Stockade's settings.
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "serviceAccountName" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "stockade.container" -}}
{{- $image := .Values.image -}}
image: "{{ $image.repository }}{{ if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* For the short-lived pods, so that a ResourceQuota admits them. */}}
{{- define "stockade.taskResources" -}}
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 128Mi}
{{- end }}

{{/* Takes a variable's name and a {name, key} reference. Gives nothing if the name is empty. */}}
{{- define "stockade.secretEnv" -}}
{{- $secret := last . }}
{{- if $secret.name -}}
- name: {{ first . }}
  valueFrom:
    secretKeyRef: {name: {{ $secret.name | quote }}, key: {{ $secret.key | quote }}}
{{- end }}
{{- end }}

{{/*
The next two take a map from a folder under /etc/stockade to a {name, key} reference. The key
appears as the file `value`; without a key, the whole Secret does. No subPath is used, so the kubelet
keeps the files current and Stockade reloads them.
*/}}
{{- define "stockade.secretVolumes" -}}
{{- range $folder, $secret := . }}
{{- if $secret.name }}
- name: {{ $folder }}
  secret:
    secretName: {{ $secret.name | quote }}
    {{- with $secret.key }}
    items: [{key: {{ quote . }}, path: value}]
    {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "stockade.secretMounts" -}}
{{- range $folder, $secret := . }}
{{- if $secret.name }}
- {name: {{ $folder }}, mountPath: /etc/stockade/{{ $folder }}, readOnly: true}
{{- end }}
{{- end }}
{{- end }}

{{/* The URL overrules these. A named authority has even a server on loopback verified. */}}
{{- define "stockade.databaseTlsEnv" -}}
{{- $database := .Values.database }}
{{- if or $database.sslMode $database.caSecret.name }}
- {name: PGSSLMODE, value: {{ $database.sslMode | default "verify-full" }}}
{{- end }}
{{- if $database.caSecret.name }}
- {name: PGSSLROOTCERT, value: /etc/stockade/database-ca/value}
{{- end }}
{{- end }}
