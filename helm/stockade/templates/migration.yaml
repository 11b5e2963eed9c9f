{{- if .Values.migration.enabled }}
{{- $files := dict "database-ca" .Values.database.caSecret }}
# A hook that runs before the Deployment changes. Replicas are not ready until the schema is, so a
# hook that ran afterwards would never start under --wait.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "stockade.name" . }}-migrate
  labels:
    {{- include "stockade.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 6
  activeDeadlineSeconds: {{ int64 .Values.migration.deadlineSeconds }}
  template:
    metadata:
      labels:
        {{- merge (include "stockade.labels" . | fromYaml) (dict "app.kubernetes.io/component" "migration") .Values.migration.podLabels | toYaml | nindent 8 }}
      {{- with .Values.migration.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- include "stockade.pod" . | nindent 6 }}
      containers:
        - name: migrate
          {{- include "stockade.container" . | nindent 10 }}
          {{- include "stockade.taskResources" . | nindent 10 }}
          args: [migrate]
          env:
            {{- include "stockade.secretEnv" (list "STOCKADE_DATABASE_URL" .Values.database.urlSecret) | nindent 12 }}
            {{- include "stockade.databaseTlsEnv" . | nindent 12 }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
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
{{- end }}
