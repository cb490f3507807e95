{{- $labels := include "quorate.labels" . | fromYaml }}
{{- $account := dict "kind" "ServiceAccount" "name" (include "quorate.name" .) "namespace" .Release.Namespace }}
{{- range $file := (.Files.Get "base/roles/kustomization.yaml" | fromYaml).resources }}
{{- $role := $.Files.Get (print "base/roles/" $file) | fromYaml }}
{{- $name := print $role.metadata.name (include "quorate.roleSuffix" $) }}
{{- /* What discovery reads is in no namespace. */}}
{{- $namespace := ternary "" $.Values.watchNamespace (eq $role.metadata.name "quorate-discovery") }}
{{- if eq $role.metadata.name "quorate-leases" }}{{ $namespace = $namespace | default $.Release.Namespace }}{{ end }}
---
{{ set $role "metadata" (dict "name" $name "labels" $labels) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ toJson . }}
  {{- end }}
  labels: {{ toJson $labels }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: [{{ toJson $account }}]
{{- end }}
