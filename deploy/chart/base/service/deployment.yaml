apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate
spec:
  # They share the clusters, with no leader: every change to a control plane is first claimed on its object.
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: quorate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: quorate }
      # For the Prometheus Operator, see deploy/monitoring.
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9440" }
    spec:
      serviceAccountName: quorate
      # Or a Service named `temporal` would add TEMPORAL_ variables of its own.
      enableServiceLinks: false
      # A step takes 30 s at most, and Quorate gives up on it after 35.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          # Not required: with one node left to run on, the second pod would stay pending and hold up a drain.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app.kubernetes.io/name: quorate }
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
      containers:
        - name: quorate
          image: quorate:0.1.0
          args: [run, --health-host=$(POD_IP), --health-port=9440]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          envFrom:
            - secretRef: { name: quorate-temporal }
          ports:
            - { name: health, containerPort: 9440 }
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: snapshots, mountPath: /tmp }
      volumes:
        # A snapshot passes through here on its way to the store. With a sizeLimit, a large one would evict the pod.
        - { name: snapshots, emptyDir: {} }
