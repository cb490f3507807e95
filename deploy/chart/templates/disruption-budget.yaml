{{- $budget := .Files.Get "base/service/disruption-budget.yaml" | fromYaml }}
{{- $_ := set $budget.spec.selector "matchLabels" (include "quorate.selector" . | fromYaml) }}
{{- set $budget "metadata" (include "quorate.metadata" . | fromYaml) | toYaml }}
