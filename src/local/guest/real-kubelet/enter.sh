# Process 1 of the namespaces that the root of a machine with a real kubelet owns. See boot.sh.
set -eu

until ip link show eth0 >/dev/null 2>&1; do sleep 0.01; done
ip -batch - <<END
link set lo up
address add $ADDRESS dev eth0
link set eth0 up
route add default via $GATEWAY
END
echo 1 >/proc/sys/net/ipv4/ip_forward
# The volumes that the kubelet mounts have to reach the containers.
mount --make-rshared /

# The shell stays to reap orphans.
exec env -i HOME=/root "PATH=/quorate/real-kubelet/bin:/quorate/tools:/usr/local/sbin:/usr/local/bin:$PATH" \
  sh -c '/quorate/node/bin/node /quorate/dist/src/local/guest/init.js; exit'
