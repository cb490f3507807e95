# A Prometheus rule file. See docs/monitoring.md. Every replica reports on every object, hence the `max by`.
groups:
  - name: quorate
    rules:
      - alert: QuorateControlPlaneUnavailable
        expr: max by (kind, namespace, name) (quorate_available{kind!="MachineDeployment"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Control plane {{ $labels.namespace }}/{{ $labels.name }} is not available"
          runbook_url: docs/runbook.md#quoratecontrolplaneunavailable

      # One or two voters never had a margin to lose.
      - alert: QuorateNoFaultTolerance
        expr: |
          max by (kind, namespace, name) (quorate_fault_tolerance) == 0
          and max by (kind, namespace, name) (quorate_etcd_voters_alive < quorate_etcd_voters)
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: "An etcd voter of {{ $labels.namespace }}/{{ $labels.name }} is down, and it can lose no other"
          runbook_url: docs/runbook.md#quoratenofaulttolerance

      # A member is a learner for a moment in every join. An alarm has an alert of its own.
      - alert: QuorateEtcdUnhealthy
        expr: |
          max by (kind, namespace, name) (quorate_etcd_healthy) == 0
          unless on (kind, namespace, name) quorate_etcd_alarm
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "An etcd member of {{ $labels.namespace }}/{{ $labels.name }} is missing, is unhealthy or has no Machine"
          runbook_url: docs/runbook.md#quorateetcdunhealthy

      # A defragmentation that pays ends this sooner.
      - alert: QuorateEtcdNearlyFull
        expr: |
          max by (kind, namespace, name) (quorate_etcd_db_size_bytes / quorate_etcd_db_quota_bytes) >= 0.8
          unless on (kind, namespace, name) quorate_etcd_alarm
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "An etcd member of {{ $labels.namespace }}/{{ $labels.name }} has used {{ $value | humanizePercentage }} of its quota"
          runbook_url: docs/runbook.md#quorateetcdnearlyfull

      - alert: QuorateEtcdAlarm
        expr: max by (kind, namespace, name, alarm) (quorate_etcd_alarm) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "etcd of {{ $labels.namespace }}/{{ $labels.name }} has the alarm {{ $labels.alarm }}, and takes no writes"
          runbook_url: docs/runbook.md#quorateetcdalarm

      - alert: QuorateBlocked
        expr: max by (kind, namespace, name, reason) (quorate_blocked) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person: {{ $labels.reason }}"
          runbook_url: docs/runbook.md#quorateblocked

      # Raise the limit where draining one host and provisioning the next take longer than an hour.
      # A block whose reason keeps changing never fires QuorateBlocked, so only that alert silences this one.
      - alert: QuorateStalled
        expr: |
          max by (kind, namespace, name) (quorate_time_without_progress_seconds) > 3600
          unless on (kind, namespace, name) ALERTS{alertname="QuorateBlocked", alertstate="firing"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has made no progress for over an hour"
          runbook_url: docs/runbook.md#quoratestalled

      # Machines that join and then fail, one after another, count as progress. The metric is 0 when settled, paused or
      # paced, and also for a second after each advance. Raise the limit where a rollout takes longer.
      - alert: QuorateNotSettled
        expr: |
          max by (kind, namespace, name) (max_over_time(quorate_time_without_progress_seconds[5m])) > 0
          unless on (kind, namespace, name) ALERTS{alertname=~"QuorateBlocked|QuorateStalled", alertstate="firing"}
        for: 12h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has not settled for 12 hours"
          runbook_url: docs/runbook.md#quoratenotsettled

      # The status has already had its grace period.
      - alert: QuorateReplicasUnknown
        expr: max by (kind, namespace, name) (quorate_unknown_replicas) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} Machines of {{ $labels.namespace }}/{{ $labels.name }} cannot be seen"
          runbook_url: docs/runbook.md#quoratereplicasunknown

      - alert: QuorateCertificateExpiring
        expr: |
          min by (kind, namespace, name, certificate) (quorate_certificate_expiry_timestamp_seconds{certificate!="ca"})
          - time() < 14 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.certificate }} certificate of {{ $labels.namespace }}/{{ $labels.name }} has under 14 days left"
          runbook_url: docs/runbook.md#quoratecertificateexpiring

      - alert: QuorateCertificateBeforeWindow
        expr: |
          min by (kind, namespace, name) (quorate_certificate_expiry_timestamp_seconds{certificate="machine"})
          < max by (kind, namespace, name) (quorate_next_window_timestamp_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A certificate of {{ $labels.namespace }}/{{ $labels.name }} expires before its next maintenance window"
          runbook_url: docs/runbook.md#quoratecertificatebeforewindow

      - alert: QuorateRolloutsHalted
        expr: max by (policy) (quorate_policy_halted) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "RolloutPolicy {{ $labels.policy }} has halted its later waves"
          runbook_url: docs/runbook.md#quoraterolloutshalted

      # One alert for the wave, however many control planes wait.
      - alert: QuorateApprovalOverdue
        expr: time() - min by (policy, wave) (quorate_wave_approval_pending_since_timestamp_seconds) > 86400
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Wave {{ $labels.wave }} of RolloutPolicy {{ $labels.policy }} has waited for approval for {{ $value | humanizeDuration }}"
          runbook_url: docs/runbook.md#quorateapprovaloverdue

      # Raise the limit where the job that opens a gate takes longer.
      - alert: QuorateWaveGateShut
        expr: max by (policy, wave, gate) (quorate_wave_gate_rollouts_waiting) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Gate {{ $labels.gate }} of wave {{ $labels.wave }} in RolloutPolicy {{ $labels.policy }} has kept rollouts waiting for an hour"
          runbook_url: docs/runbook.md#quoratewavegateshut

      # One alert for each name, so a freeze of the whole fleet gives one. The limit spans a weekend.
      - alert: QuorateHoldOverdue
        expr: |
          count by (hold) (
            time() - (
              min by (kind, namespace, name, hold) (quorate_held_since_timestamp_seconds)
              or min by (policy, hold) (quorate_policy_held_since_timestamp_seconds)
            ) > 3 * 86400
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Hold {{ or $labels.hold "without a name" }} has stood for over three days, on {{ $value }} of the control planes, pools and policies'
          runbook_url: docs/runbook.md#quorateholdoverdue

      # Every other metric of such a control plane is gone, so no other alert fires for it.
      - alert: QuorateHandoverLost
        expr: max by (kind, namespace, name) (quorate_handover_lost) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Control plane {{ $labels.namespace }}/{{ $labels.name }} has left Quorate without a release"
          runbook_url: docs/runbook.md#quoratehandoverlost

      - alert: QuorateAuthorityExpiring
        expr: |
          min by (kind, namespace, name, object) (quorate_certificate_expiry_timestamp_seconds{certificate="ca"})
          - time() < 180 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The CA in Secret {{ $labels.namespace }}/{{ $labels.object }} has under 180 days left"
          runbook_url: docs/runbook.md#quorateauthorityexpiring

      # Raise the limit where replacing every worker takes longer.
      - alert: QuorateCaChangeWaiting
        expr: max by (kind, namespace, name, reason) (quorate_waiting{reason=~"CaApproval|CaWorkers"}) == 1
        for: 12h
        labels: { severity: warning }
        annotations:
          summary: "The change of the CAs of {{ $labels.namespace }}/{{ $labels.name }} has waited for 12 hours: {{ $labels.reason }}"
          runbook_url: docs/runbook.md#quoratecachangewaiting

      # A cluster that has never been backed up has the timestamp 0.
      - alert: QuorateBackupStale
        expr: |
          time() - max by (kind, namespace, name) (quorate_backup_last_timestamp_seconds)
          > 2 * max by (kind, namespace, name) (quorate_backup_period_seconds)
        for: 30m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has had no verified backup for two periods of its schedule"
          runbook_url: docs/runbook.md#quoratebackupstale

      - alert: QuorateBackupFailing
        expr: |
          max by (kind, namespace, name) (quorate_backup_failing) == 1
          or max by (kind, namespace, name) (quorate_backup_warning) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The backups of {{ $labels.namespace }}/{{ $labels.name }} are failing, or one is damaged"
          runbook_url: docs/runbook.md#quoratebackupfailing

      - alert: QuorateTemporalDown
        expr: quorate_temporal_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Temporal does not answer {{ $labels.instance }}, which repairs nothing meanwhile"
          runbook_url: docs/runbook.md#quoratetemporaldown

      - alert: QuorateNotWatching
        expr: quorate_watcher_up == 0 or absent(quorate_watcher_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Quorate is not running, not scraped or cannot watch the management cluster, so other alerts are blind
          runbook_url: docs/runbook.md#quoratenotwatching
