{{- /*
Deleting the NodeClaim CRD drains the fleet, so no CRD is part of the release: each that the cluster lacks is a hook,
which Helm creates and forgets. Without a cluster to ask, as under `helm template`, every CRD would seem to be missing.
*/}}
{{- if and .Values.crds.create .Values.controller.enabled (not .Values.shadow) (lookup "v1" "Namespace" "" "kube-system") }}
{{- range .Files.Get (printf "files/crds/%s.yaml" .Values.provider) | print "\n" | splitList "\n---\n" | compact }}
{{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (fromYaml .).metadata.name) }}
---
{{ regexReplaceAllLiteral "(?m)^metadata:$" . "metadata:\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}" }}
{{- end }}
{{- end }}
{{- end }}
