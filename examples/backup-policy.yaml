# Backs up every control plane of its namespace. See docs/backups.md.
# Under `quorate dev` the two Secrets and the bucket are there already.
apiVersion: quorate.dev/v1alpha1
kind: BackupPolicy
metadata:
  name: hourly
spec:
  selector: {}
  schedule:
    every: 1h
  store:
    secretName: backup-store
    bucket: backups
  keySecretName: backup-key
  retention:
    hourly: 24
    daily: 7
    weekly: 4
  continuous: true
