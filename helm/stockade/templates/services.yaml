apiVersion: v1
kind: Service
metadata:
  name: {{ include "stockade.name" . }}
  labels:
    {{- include "stockade.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "stockade.replicas" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.service.port }}
      targetPort: grpc
      appProtocol: {{ ternary "grpc" "tls" .Values.tls.providedByMesh }}
---
# For clients that balance each call themselves, and for scraping.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "stockade.name" . }}-headless
  labels:
    {{- include "stockade.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "stockade.replicas" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ .Values.ports.grpc }}
      targetPort: grpc
      appProtocol: {{ ternary "grpc" "tls" .Values.tls.providedByMesh }}
    - name: http
      port: {{ .Values.ports.http }}
      targetPort: http
