# The steps that ../boot.sh adds for a real kubelet. Their settings come from ../../real-kubelet/machine.ts.
#
# The kubelet and containerd mount and change the network, so they get a user namespace inside the hub's. There, the
# kernel locks every mount made so far, and the host's root is nobody that they can become.

# Before all mounts turn read-only.
lend_for_real_kubelet() {
  umask 022
  lend "$PACKAGE_ROOT/src/local/guest/real-kubelet" /quorate/real-kubelet
  lend "$PACKAGE_ROOT/src/local/map-ids.sh" /quorate/map-ids.sh
  lend "$DEBIAN" /quorate/debian
  lend "$IMAGE_STORE" /quorate/image-store
  lend "$USER_IMAGES" /quorate/user-images
  # A privileged pod gets every device that the machine has, so it has no others.
  lend /dev/tty /dev/tty
  mkdir root/dev/shm root/sys
  # The kubelet will not start without cgroups to read.
  mount -t sysfs sysfs root/sys
  mount --rbind /sys/fs/cgroup root/sys/fs/cgroup
  # kube-proxy mounts this folder, and a host in a container has none.
  if [ ! -d /lib/modules ]; then
    mkdir -p root/quorate/lib/modules
    mount -t overlay -o lowerdir=root/quorate/lib:/lib/ overlay root/lib/
  fi
}

# After they have.
hand_over_to_machine_root() {
  # The kernel mounts these for a container only where it finds them writable. They let the machine's root write
  # nothing of the host's, since that is never the host's root.
  for name in proc sys; do mount -o remount,bind,rw root/$name; done
  mount -t tmpfs tmpfs root/dev/shm
  # The kubelet makes its folder for volume plugins here.
  mount -t tmpfs -o mode=755 tmpfs root/usr/libexec
  for name in $own run usr/libexec; do chown "$MACHINE_ROOT:$MACHINE_ROOT" root/$name && chmod 755 root/$name; done
  chown -R "$MACHINE_ROOT:$MACHINE_ROOT" seed

  # The hub routes between the machines' pods.
  nsenter --net="$HUB_NETWORK" sh -ec '
    echo 1 >/proc/sys/net/ipv4/ip_forward
    for device in all "$BRIDGE"; do echo 0 >/proc/sys/net/ipv4/conf/$device/send_redirects; done
    ip route replace "$POD_NETWORK" via "${ADDRESS%/*}"'
}

# It never returns. This shell stays as process 1, so that the machine ends with it.
run_in_own_user_namespace() {
  sh /quorate/map-ids.sh "$ID_MAP" "$ID_MAP" \
    unshare --net --mount --uts --ipc --pid --fork --mount-proc sh /quorate/real-kubelet/enter.sh &
  while network=$(readlink /proc/$!/ns/net); [ "$network" = "$(readlink /proc/self/ns/net)" ]; do sleep 0.01; done
  ip link set eth0 netns $!
  wait $!
  exit
}
