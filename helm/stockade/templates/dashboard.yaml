{{- if .Values.dashboard.enabled }}
{{- /* Each row of files/dashboard.yaml is a heading with its panels under it, three across. */}}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- $y := 0 }}
{{- range (.Files.Get "files/dashboard.yaml" | fromYaml).rows }}
  {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "row" "title" .title "gridPos" (dict "x" 0 "y" $y "w" 24 "h" 1)) }}
  {{- range $index, $panel := .panels }}
    {{- $targets := list }}
    {{- range $legend, $query := .queries }}
      {{- $expr := replace "$release" (include "stockade.series" $) $query }}
      {{- $targets = append $targets (dict "refId" (printf "q%d" (len $targets)) "legendFormat" $legend "expr" $expr) }}
    {{- end }}
    {{- $position := dict "x" (mul 8 (mod $index 3)) "y" (add $y 1 (mul 8 (div $index 3))) "w" 8 "h" 8 }}
    {{- $fields := dict "defaults" (dict "unit" .unit) "overrides" list }}
    {{- $panels = append $panels (dict "id" (add1 (len $panels)) "type" "timeseries" "title" .title "datasource" $source "gridPos" $position "fieldConfig" $fields "targets" $targets) }}
  {{- end }}
  {{- $y = add $y 1 (mul 8 (div (add (len .panels) 2) 3)) }}
{{- end }}
{{- $release := printf "%s/%s" .Release.Namespace (include "stockade.name" .) }}
{{- $variables := dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stockade.name" . }}-dashboard
  labels:
    {{- merge (include "stockade.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  {{ replace "/" "-" $release }}.json: |
    {{- dict "uid" (sha1sum $release) "title" (printf "Stockade: %s" $release) "schemaVersion" 39 "refresh" "30s" "time" (dict "from" "now-1h" "to" "now") "templating" $variables "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}
