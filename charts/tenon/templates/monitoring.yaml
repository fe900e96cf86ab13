{{- $name := include "tenon.fullname" . }}
{{- $unit := dict "root" . "component" "monitoring" "name" $name }}
{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
{{- $endpoint := dict "port" "http-metrics" "path" "/metrics" }}
{{- range $field, $value := pick $monitor "relabelings" "metricRelabelings" }}
{{- if $value }}{{ $_ := set $endpoint $field $value }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "tenon.metadataWith" (list $unit (dict "labels" $monitor.additionalLabels)) }}
spec:
  selector:
    matchLabels: {{- omit (include "tenon.selector" $unit | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
  {{- with $monitor.sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  endpoints: {{- mergeOverwrite $endpoint ($monitor.endpointConfig | default dict) | list | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "tenon.metadataWith" (list $unit (dict "labels" .Values.prometheusRule.additionalLabels)) }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tenon.metadataWith" (list $unit (dict "name" (print $name "-dashboard") "labels" .Values.dashboard.additionalLabels)) }}
data:
  tenon.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
