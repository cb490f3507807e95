{{- /* Helm never upgrades what is in crds/. Here they are upgraded, and kept, since deleting one deletes every policy. */}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $name, $enabled := dict
  "backup-policy" .Values.crds.backupPolicy
  "backup-status" .Values.crds.backupPolicy
  "cluster-restore" .Values.crds.backupPolicy
  "rollout-approval" .Values.crds.rolloutPolicy
  "rollout-policy" .Values.crds.rolloutPolicy
}}
{{- if $enabled }}
{{- $crd := $.Files.Get (printf "generated/%s-crd.yaml" $name) | fromYaml }}
---
{{ mergeOverwrite $crd (dict "metadata" (dict "annotations" $kept)) | toYaml }}
{{- end }}
{{- end }}
