{{/* Short enough for every suffix that the chart adds. */}}
{{- define "tenon.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{/* The templates below take a unit: a dict of root, component and name, and perhaps labels and annotations. */}}
{{- define "tenon.selector" -}}
app.kubernetes.io/name: {{ .root.Values.nameOverride | default .root.Chart.Name | toJson }}
app.kubernetes.io/instance: {{ .root.Release.Name | toJson }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- define "tenon.labels" -}}
{{- $chart := printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" -}}
{{- $own := dict "helm.sh/chart" $chart "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $own "app.kubernetes.io/version" (.root.Chart.AppVersion | replace "+" "_") -}}
{{- merge (include "tenon.selector" . | fromYaml) $own (.labels | default dict) (.root.Values.additionalLabels | default dict) | toYaml -}}
{{- end -}}

{{/* An empty `namespace` is for an object that has none. */}}
{{- define "tenon.metadata" -}}
metadata:
  name: {{ .name | toJson }}
  {{- with hasKey . "namespace" | ternary .namespace .root.Release.Namespace }}
  namespace: {{ toJson . }}
  {{- end }}
  labels: {{- include "tenon.labels" . | nindent 4 }}
  {{- with merge dict (.annotations | default dict) (.root.Values.additionalAnnotations | default dict) }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* The unit's metadata, with some of its keys replaced. Takes a list of the unit and a dict. */}}
{{- define "tenon.metadataWith" -}}
{{- $unit := dict -}}
{{- range . }}{{ range $key, $value := . }}{{ $_ := set $unit $key $value }}{{ end }}{{ end -}}
{{- include "tenon.metadata" $unit -}}
{{- end -}}
