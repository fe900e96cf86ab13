{{- if .Values.controller.enabled }}
{{- $values := .Values }}
{{- $provider := required "set provider to aws, azure, cluster-api or kwok" $values.provider }}
{{- $name := include "tenon.fullname" . }}
{{- if not (or $values.serviceAccount.create $values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false, so set serviceAccount.name to an existing account, such as karpenter" }}
{{- end }}
{{- $isNamed := or $values.settings.clusterName $values.controller.envFrom }}
{{- range $values.controller.env }}{{ $isNamed = or $isNamed (eq .name "CLUSTER_NAME") }}{{ end }}
{{- if and (has $provider (list "aws" "azure")) (not $isNamed) }}
{{- fail (printf "the provider %s needs settings.clusterName" $provider) }}
{{- end }}

{{- $parts := concat (list "controller" $provider) (include "tenon.featureParts" . | splitList " " | compact) }}
{{- if $values.rbac.surge }}{{ $parts = append $parts "surge" }}{{ end }}
{{- $volumes := $values.extraVolumes | default list }}
{{- $mounts := $values.controller.extraVolumeMounts | default list }}
{{- $sidecars := list }}
{{- range $values.controller.sidecarContainer }}
{{- $shared := concat (.volumeMounts | default list) $mounts ($values.controller.sidecarVolumeMounts | default list) }}
{{- $sidecars = append $sidecars (set (deepCopy .) "volumeMounts" $shared) }}
{{- end }}
{{- if $values.clusterAPI.kubeconfigSecret }}
{{- $volumes = append $volumes (dict "name" "management" "secret" (dict "secretName" $values.clusterAPI.kubeconfigSecret)) }}
{{- $mounts = append $mounts (dict "name" "management" "mountPath" "/etc/tenon/management" "readOnly" true) }}
{{- else if eq $provider "cluster-api" }}
{{- if not $values.clusterAPI.cluster }}
{{- fail "set clusterAPI.cluster to this cluster's Cluster, as NAMESPACE/NAME, so that Tenon's permissions to Machines end at that namespace" }}
{{- end }}
{{- $parts = append $parts "cluster-api-machines" }}
{{- end }}
{{- /* Karpenter's values for Azure set DISABLE_LEADER_ELECTION, with which a second replica or a rollout would act twice. */}}
{{- $args := list "run" (print "--provider=" $provider) "--disable-leader-election=false" }}

{{- $unit := dict
  "root" .
  "component" "controller"
  "name" $name
  "account" ($values.serviceAccount.name | default $name)
  "parts" $parts
  "management" ($values.clusterAPI.cluster | splitList "/" | first)
  "extraRules" $values.additionalClusterRoleRules
  "readOnly" $values.shadow
  "replicas" ($values.shadow | ternary (min 1 $values.replicas) $values.replicas)
  "args" ($values.shadow | ternary (append $args "--shadow") $args)
  "variables" (include "tenon.variables" . | fromYaml)
  "env" $values.controller.env
  "resources" $values.controller.resources
  "sidecars" $sidecars
  "podFields" (dict "hostNetwork" $values.hostNetwork "initContainers" $values.initContainers "volumes" $volumes)
  "containerFields" (dict "envFrom" $values.controller.envFrom "volumeMounts" $mounts)
}}
{{- if $values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tenon.metadataWith" (list $unit (dict "name" $unit.account "annotations" $values.serviceAccount.annotations)) }}
automountServiceAccountToken: false
{{- end }}
{{- include "tenon.permissions" $unit }}
{{- include "tenon.deployment" $unit }}
{{- end }}
