{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "stockade.name" $ }}
  labels:
    {{- include "stockade.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "stockade.replicas" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    # The release's own test pod is always listed, so `from` is never empty, which would admit all.
    - ports: [{port: grpc}]
      from:
        - podSelector:
            matchLabels:
              {{- include "stockade.release" $ | nindent 14 }}
        {{- with .clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with .scrapers }}
    - ports: [{port: http}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
