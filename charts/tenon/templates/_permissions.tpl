{{/*
Roles and bindings for a unit's `account`, from the `parts` of files/rules.yaml. A unit may also have `management`
(a namespace), `lease` (in place of tenon-propagate), `extraRules` and `readOnly`.
*/}}
{{- define "tenon.permissions" -}}
{{- $text := .root.Files.Get "files/rules.yaml" -}}
{{- $text = $text | replace "[tenon]" (list (include "tenon.fullname" .root) | toJson) -}}
{{- $file := $text | replace "[tenon-propagate]" (list (.lease | default "tenon-propagate") | toJson) | fromYaml -}}
{{- $places := dict "cluster" "" "release" .root.Release.Namespace "kube-system" "kube-system" "management" (.management | default "") -}}
{{- $parts := list -}}
{{- range .parts }}{{ $parts = append $parts (get $file .) }}{{ end -}}
{{- $byNamespace := dict -}}
{{- range $part := append $parts (dict "cluster" (.extraRules | default list)) -}}
  {{- range $scope, $rules := $part -}}
    {{- $namespace := get $places $scope -}}
    {{- range $rule := $rules -}}
      {{- $verbs := list -}}
      {{- range $rule.verbs -}}
        {{- if or (not $.readOnly) (has . (list "get" "list" "watch")) }}{{ $verbs = append $verbs . }}{{ end -}}
      {{- end -}}
      {{- if $verbs -}}
        {{- $granted := set (omit $rule "verbs") "verbs" $verbs -}}
        {{- $_ := set $byNamespace $namespace (append (get $byNamespace $namespace | default list) $granted) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "tenon.metadataWith" (list $ (dict "namespace" $namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toJson $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ toJson $.account }}, namespace: {{ toJson $.root.Release.Namespace }}}
{{- end }}
{{- end -}}
