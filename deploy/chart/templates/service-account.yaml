{{- $account := .Files.Get "base/service/service-account.yaml" | fromYaml }}
{{- set $account "metadata" (include "quorate.metadata" . | fromYaml) | toYaml }}
