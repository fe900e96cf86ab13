{{- if .Values.propagate.enabled }}
{{- if .Values.shadow }}
{{- fail "tenon propagate changes Nodes, and a shadow changes nothing; turn off propagate.enabled or shadow" }}
{{- end }}
{{- $propagate := .Values.propagate }}
{{- if eq (empty $propagate.namespace) (not $propagate.allNamespaces) }}
{{- fail "set either propagate.namespace, or propagate.allNamespaces=true, which lets tenon propagate read every Secret in the cluster" }}
{{- end }}
{{- $name := printf "%s-propagate" (include "tenon.fullname" .) }}
{{- $unit := dict
  "root" .
  "component" "propagate"
  "name" $name
  "account" $name
  "parts" ($propagate.syncAutoscalerTaints | ternary (list "propagate" "autoscaler-taints") (list "propagate"))
  "management" $propagate.namespace
  "lease" (list "tenon-propagate" $propagate.namespace | compact | join "-")
  "replicas" .Values.replicas
  "args" (list "propagate")
  "variables" (dict
    "TENON_NAMESPACE" $propagate.namespace
    "NO_EXECUTE_BUDGET" $propagate.noExecuteBudget
    "SYNC_AUTOSCALER_TAINTS" $propagate.syncAutoscalerTaints)
  "env" $propagate.env
  "resources" $propagate.resources
}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tenon.metadata" $unit }}
automountServiceAccountToken: false
{{- include "tenon.permissions" $unit }}
{{- include "tenon.deployment" $unit }}
{{- end }}
