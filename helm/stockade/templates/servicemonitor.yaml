{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "stockade.name" . }}
  labels:
    {{- merge (include "stockade.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "stockade.release" . | nindent 6 }}
  endpoints:
    # Only the headless Service has this port, so each pod is scraped once.
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - targetLabel: job
          replacement: {{ include "stockade.name" . }}
{{- end }}
