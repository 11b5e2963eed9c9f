{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "stockade.name" . }}
  labels:
    {{- merge (include "stockade.labels" . | fromYaml) .Values.alerts.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="stockade"` (include "stockade.series" .) | replace "url: docs/operations.md" (print "url: " .Values.alerts.runbookUrl) | fromYaml | toYaml | nindent 2 }}
{{- end }}
