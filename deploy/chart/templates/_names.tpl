{{/* `quorate` for a release of that name, and `quorate-edge` for the releases `edge` and `quorate-edge`. */}}
{{- define "quorate.name" -}}
{{- if eq .Release.Name "quorate" -}}
quorate
{{- else -}}
quorate-{{ trimPrefix "quorate-" .Release.Name }}
{{- end -}}
{{- end -}}

{{/* What ends the names of roles and bindings. Releases that serve different namespaces may have the same name. */}}
{{- define "quorate.roleSuffix" -}}
{{- $release := include "quorate.name" . | trimPrefix "quorate" | trimPrefix "-" -}}
{{- range list $release .Values.watchNamespace | compact | uniq }}-{{ . }}{{ end -}}
{{- end -}}

{{/* Two releases may share a namespace, and a pod under two disruption budgets cannot be evicted. */}}
{{- define "quorate.selector" -}}
app.kubernetes.io/name: quorate
app.kubernetes.io/instance: {{ toJson .Release.Name }}
{{- end -}}

{{- define "quorate.labels" -}}
{{ include "quorate.selector" . }}
app.kubernetes.io/managed-by: {{ toJson .Release.Service }}
{{- end -}}

{{/* Of an object in the release's namespace. */}}
{{- define "quorate.metadata" -}}
name: {{ include "quorate.name" . }}
namespace: {{ toJson .Release.Namespace }}
labels:
  {{- include "quorate.labels" . | nindent 2 }}
{{- end -}}
