# Merge this into the Flux Kustomization that applies your clusters. See docs/monitoring.md.
# Flux takes an object that is neither `failed` nor `current` to be in progress.
# It matches a rule by group and kind alone, so each also reads v1beta1, where conditions and counters are in status.v1beta2.
spec:
  wait: true
  healthCheckExprs:
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlane
      # To upstream, a control plane that was handed over is paused. Quorate's own pause shows in Waiting.
      inProgress: &inProgress >-
        status.?v1beta2.orValue(status).?conditions.orValue([]).exists(c, c.status == 'True' && (
        c.type == 'Paused' && metadata.?annotations[?'cluster.x-k8s.io/paused'].orValue('') != 'quorate'
        || c.type == 'Waiting' && c.reason in ['Paused', 'RolloutPaused', 'RolloutHeld']))
      failed: &failed >-
        status.?v1beta2.orValue(status).?conditions.orValue([]).exists(c, c.status == 'True' && (
        c.type == 'TemporalUnavailable'
        || c.type in ['Blocked', 'StepFailed'] && c.?observedGeneration.orValue(0) == metadata.generation))
      # A pool, or a control plane that upstream runs, has no condition Settled, and goes by its counters.
      current: &current >-
        status.?observedGeneration.orValue(0) == metadata.generation
        && [status.?v1beta2.orValue(status)].all(s,
        !s.?conditions.orValue([]).exists(c, c.status == 'True' && c.type in ['Blocked', 'StepFailed', 'Waiting'])
        && (s.?conditions.orValue([]).exists(c, c.type == 'Settled')
        ? s.conditions.exists(c, c.type == 'Settled' && c.status == 'True'
        && c.?observedGeneration.orValue(0) == metadata.generation)
        : metadata.?annotations[?'cluster.x-k8s.io/paused'].orValue('') != 'quorate'
        && !s.?conditions.orValue([]).exists(c, c.status == 'True'
        ? c.type in ['Deleting', 'Remediating', 'RollingOut', 'ScalingUp', 'ScalingDown'] : c.type == 'MachinesReady')
        && s.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'True')
        && [status.?replicas, s.?readyReplicas, s.?upToDateReplicas].all(n, n.orValue(0) == spec.?replicas.orValue(1))))
    - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: RKE2ControlPlane
      inProgress: *inProgress
      failed: *failed
      current: *current
    - apiVersion: cluster.x-k8s.io/v1beta2
      kind: MachineDeployment
      inProgress: *inProgress
      failed: *failed
      current: *current
