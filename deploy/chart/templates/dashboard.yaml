{{- $dashboard := .Values.monitoring.dashboard | default dict }}
{{- if $dashboard.enabled }}
{{- $metadata := include "quorate.metadata" . | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels ($dashboard.labels | default dict) }}
{{- $_ = set $metadata "name" (print $metadata.name "-dashboard") }}
{{- with $dashboard.annotations }}{{ $_ = set $metadata "annotations" . }}{{ end }}
{{- $data := dict "quorate.json" (.Files.Get "generated/dashboard.json") }}
{{- dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" $data | toYaml }}
{{- end }}
