{{- /* The Deployment that kustomize applies, with the values set in it as data, so that none can be read as YAML. */}}
{{- $deployment := .Files.Get "base/service/deployment.yaml" | fromYaml }}
{{- $template := $deployment.spec.template }}
{{- $pod := $template.spec }}
{{- $container := first $pod.containers }}
{{- $selector := include "quorate.selector" . | fromYaml }}

{{- $_ := set $deployment "metadata" (include "quorate.metadata" . | fromYaml) }}
{{- $_ = set $deployment.spec "replicas" .Values.replicas }}
{{- $_ = set $deployment.spec.selector "matchLabels" $selector }}
{{- $_ = mergeOverwrite $template.metadata.labels (.Values.podLabels | default dict) $selector }}
{{- $_ = mergeOverwrite $template.metadata.annotations (.Values.podAnnotations | default dict) }}

{{- $_ = set $pod "serviceAccountName" (include "quorate.name" .) }}
{{- range $pod.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution }}
  {{- $_ = set .podAffinityTerm.labelSelector "matchLabels" $selector }}
{{- end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
  {{- $_ = unset $pod $field }}
  {{- with get $.Values $field }}{{ $_ = set $pod $field . }}{{ end }}
{{- end }}

{{- $_ = set $container "image" (print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion)) }}
{{- with .Values.image.pullPolicy }}{{ $_ = set $container "imagePullPolicy" . }}{{ end }}
{{- $_ = set $container "resources" (.Values.resources | default dict) }}

{{- $args := $container.args }}
{{- with .Values.watchNamespace }}{{ $args = append $args (print "--namespace=" .) }}{{ end }}
{{- $_ = set $container "args" (concat $args (.Values.extraArgs | default list)) }}

{{- $temporal := .Values.temporal }}
{{- if $temporal.existingSecret }}
  {{- $_ = set (first $container.envFrom).secretRef "name" $temporal.existingSecret }}
{{- else if $temporal.address }}
  {{- $_ = unset $container "envFrom" }}
{{- end }}
{{- $env := $container.env }}
{{- range $name, $value := dict
  "TEMPORAL_ADDRESS" $temporal.address
  "TEMPORAL_NAMESPACE" $temporal.namespace
  "TEMPORAL_TLS_SERVER_NAME" $temporal.tls.serverName
}}
  {{- /* The kubelet expands $(NAME), and reads $$ as $. */}}
  {{- with $value }}{{ $env = append $env (dict "name" $name "value" (replace "$" "$$" .)) }}{{ end }}
{{- end }}
{{- range $name, $source := dict
  "TEMPORAL_TLS_SERVER_CA_CERT_DATA" (dict "name" $temporal.tls.caSecret "key" "ca.crt")
  "TEMPORAL_TLS_CLIENT_CERT_DATA" (dict "name" $temporal.tls.clientSecret "key" "tls.crt")
  "TEMPORAL_TLS_CLIENT_KEY_DATA" (dict "name" $temporal.tls.clientSecret "key" "tls.key")
}}
  {{- if $source.name }}{{ $env = append $env (dict "name" $name "valueFrom" (dict "secretKeyRef" $source)) }}{{ end }}
{{- end }}
{{- $_ = set $container "env" (concat $env (.Values.extraEnv | default list)) }}

{{- toYaml $deployment }}
