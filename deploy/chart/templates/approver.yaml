{{- if .Values.crds.rolloutPolicy }}
{{- $role := .Files.Get "generated/approver.yaml" | fromYaml }}
{{ mergeOverwrite $role (dict "metadata" (dict "labels" (include "quorate.labels" . | fromYaml))) | toYaml }}
{{- end }}
