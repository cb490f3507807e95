{{- if .Values.monitoring.podMonitor.enabled }}
{{- $monitor := .Files.Get "generated/pod-monitor.yaml" | fromYaml }}
{{- $metadata := include "quorate.metadata" . | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels (.Values.monitoring.podMonitor.labels | default dict) }}
{{- $_ = set $monitor.spec.selector "matchLabels" (include "quorate.selector" . | fromYaml) }}
{{- set $monitor "metadata" $metadata | toYaml }}
{{- end }}
