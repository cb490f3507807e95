# Three control plane machines with real kubelets, behind keepalived. Apply it in place of cluster.yaml.
# To roll them, change `version` to v1.34.3. See docs/getting-started.md.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: demo-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: LocalCluster
    name: demo
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalCluster
metadata:
  name: demo
spec:
  # keepalived's virtual IP. Without this field, the endpoint is the provider's load balancer.
  forwardTo: 10.77.0.10
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: demo-control-plane
spec:
  template:
    spec:
      kubelet: Real
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: demo-control-plane
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: LocalMachineTemplate
        name: demo-control-plane
  kubeadmConfigSpec:
    clusterConfiguration:
      # RSA keys take each machine seconds to make.
      encryptionAlgorithm: ECDSA-P256
      # The images that local machines have.
      etcd:
        local:
          imageTag: 3.4.16-0
      dns:
        imageTag: v1.8.4
    initConfiguration:
      patches: &patches
        directory: /etc/kubernetes/patches
      nodeRegistration: &registration # With no workers, pods run on the control plane.
        taints: []
        # A machine cannot read its kernel's configuration, and pulls nothing.
        ignorePreflightErrors: [SystemVerification]
        imagePullPolicy: Never
    joinConfiguration:
      patches: *patches
      nodeRegistration: *registration
    preKubeadmCommands:
      # Only the first machine has kubeadm.yaml.
      - if [ -e /run/kubeadm/kubeadm.yaml ]; then cat /etc/kubernetes/kube-proxy.yaml >>/run/kubeadm/kubeadm.yaml; fi
    postKubeadmCommands:
      # This CoreDNS is older than the cache's `disable` option.
      - |
        if [ -e /run/kubeadm/kubeadm.yaml ]; then
          export KUBECONFIG=/etc/kubernetes/admin.conf
          kubectl -n kube-system get configmap coredns -o yaml | grep -v '^ *disable ' | kubectl replace -f -
        fi
    files:
      # etcd 3.4 has no /livez and no /readyz.
      - path: /etc/kubernetes/patches/etcd.yaml
        content: |
          spec:
            containers:
              - name: etcd
                startupProbe: { httpGet: { path: "/health?serializable=false" } }
                readinessProbe: { httpGet: { path: "/health?serializable=false" } }
                livenessProbe: { httpGet: { path: /metrics } }
      # A machine may not set the kernel's connection tracking.
      - path: /etc/kubernetes/kube-proxy.yaml
        content: |
          ---
          apiVersion: kubeproxy.config.k8s.io/v1alpha1
          kind: KubeProxyConfiguration
          mode: nftables
          conntrack: { maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s }
      - path: /etc/keepalived/keepalived.conf
        content: |
          global_defs {
            script_user root
          }
          vrrp_script api_server {
            script "/usr/local/bin/curl --silent --fail --insecure https://127.0.0.1:6443/readyz"
            interval 5
            fall 3
            init_fail
          }
          vrrp_instance endpoint {
            interface eth0
            virtual_router_id 1
            state BACKUP
            nopreempt
            virtual_ipaddress {
              10.77.0.10
            }
            track_script {
              api_server
            }
          }
      - path: /etc/kubernetes/manifests/keepalived.yaml
        content: |
          apiVersion: v1
          kind: Pod
          metadata:
            name: keepalived
            namespace: kube-system
          spec:
            hostNetwork: true
            priorityClassName: system-node-critical
            containers:
              - name: keepalived
                image: localhost/keepalived:local
                command: [keepalived, --dont-fork, --log-console, --no-syslog, --vrrp]
                securityContext:
                  capabilities:
                    add: [NET_ADMIN, NET_BROADCAST, NET_RAW]
                volumeMounts:
                  - { name: config, mountPath: /etc/keepalived, readOnly: true }
                  - { name: users, mountPath: /etc/passwd, readOnly: true }
                  - { name: run, mountPath: /run }
            volumes:
              - { name: config, hostPath: { path: /etc/keepalived } }
              - { name: users, hostPath: { path: /etc/passwd } }
              - { name: run, emptyDir: { medium: Memory } }
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-control-plane
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/control-plane-name: demo-control-plane
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
      - { type: Ready, status: Unknown, timeoutSeconds: 600 }
      - { type: Ready, status: "False", timeoutSeconds: 600 }
