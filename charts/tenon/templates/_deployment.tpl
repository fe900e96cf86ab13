{{/* A unit's Deployment, with its PodDisruptionBudget, its Service for metrics and its NetworkPolicy. */}}
{{- define "tenon.deployment" -}}
{{- $values := .root.Values }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "tenon.metadata" . }}
spec:
  replicas: {{ int .replicas }}
  revisionHistoryLimit: {{ int $values.revisionHistoryLimit }}
  strategy: {{- $values.strategy | default dict | toYaml | nindent 4 }}
  selector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenon.labels" (dict "root" .root "component" .component "labels" $values.podLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tenon.pod" . | nindent 6 }}
      {{- include "tenon.placement" . | nindent 6 }}
      {{- with $values.terminationGracePeriodSeconds }}
      terminationGracePeriodSeconds: {{ int . }}
      {{- end }}
      {{- range $field, $value := .podFields }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - name: {{ $values.controller.containerName | toJson }}
          {{- include "tenon.container" . | nindent 10 }}
          env: {{- include "tenon.env" . | nindent 12 }}
          {{- range $field, $value := .containerFields }}
          {{- if $value }}{{ dict $field $value | toYaml | nindent 10 }}{{ end }}
          {{- end }}
          ports:
            - {name: http-metrics, containerPort: {{ int $values.controller.metrics.port }}}
            - {name: http, containerPort: {{ int $values.controller.healthProbe.port }}}
          # Nothing is served until the provider has reached its cloud.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 30
        {{- with .sidecars }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tenon.metadata" . }}
spec:
  maxUnavailable: {{ toJson $values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
---
apiVersion: v1
kind: Service
{{ include "tenon.metadataWith" (list . (dict "annotations" $values.service.annotations)) }}
spec:
  selector: {{- include "tenon.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: {{ int $values.controller.metrics.port }}, targetPort: http-metrics}
{{- if $values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tenon.metadata" . }}
spec:
  podSelector:
    matchLabels: {{- include "tenon.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
    {{- /* A rule with no peers would admit everyone. */}}
    {{- with $values.networkPolicy.metricsFrom }}
    - ports: [{port: http-metrics}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
{{- end -}}
