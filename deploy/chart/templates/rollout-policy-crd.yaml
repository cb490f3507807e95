{{- /* Helm never upgrades what is in crds/. Here it is upgraded, and kept, since deleting it deletes every policy. */}}
{{- if .Values.crds.rolloutPolicy }}
{{- $crd := .Files.Get "generated/rollout-policy-crd.yaml" | fromYaml }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- mergeOverwrite $crd (dict "metadata" (dict "annotations" $kept)) | toYaml }}
{{- end }}
