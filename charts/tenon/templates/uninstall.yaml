{{- /* Karpenter would leave Tenon's held nodes cordoned. By now the controller's rights are gone, so this brings its own. */}}
{{- if and .Values.releaseOnUninstall .Values.controller.enabled (not .Values.shadow) }}
{{- $name := printf "%s-release" (include "tenon.fullname" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $unit := dict
  "root" .
  "component" "release"
  "name" $name
  "account" $name
  "annotations" $hook
  "parts" (list "uninstall")
  "args" (list "release")
  "resources" .Values.controller.resources
}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tenon.metadata" $unit }}
automountServiceAccountToken: false
{{- include "tenon.rights" $unit }}
---
apiVersion: batch/v1
kind: Job
{{ include "tenon.metadataWith" (list $unit (dict "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook))) }}
spec:
  # `tenon release` refuses while a Tenon renews the Lease, so the retries wait for the controller to stop.
  backoffLimit: 4
  template:
    metadata:
      labels: {{- include "tenon.labels" (dict "root" . "component" "release" "labels" .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tenon.pod" $unit | nindent 6 }}
      affinity: {{- pick (.Values.affinity | default dict) "nodeAffinity" | toYaml | nindent 8 }}
      hostNetwork: {{ .Values.hostNetwork }}
      restartPolicy: Never
      containers:
        - name: release
          {{- include "tenon.container" $unit | nindent 10 }}
{{- end }}
