{{- $alerts := .Values.monitoring.alerts }}
{{- if $alerts.enabled }}
{{- $spec := .Files.Get "generated/alerts.yaml" | fromYaml }}
{{- range $spec.groups }}
  {{- range .rules }}
    {{- $anchor := splitList "#" .annotations.runbook_url | last }}
    {{- $_ := set .annotations "runbook_url" (print $alerts.runbookUrl "#" $anchor) }}
  {{- end }}
{{- end }}
{{- $metadata := include "quorate.metadata" . | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels ($alerts.labels | default dict) }}
{{- dict "apiVersion" "monitoring.coreos.com/v1" "kind" "PrometheusRule" "metadata" $metadata "spec" $spec | toYaml }}
{{- end }}
