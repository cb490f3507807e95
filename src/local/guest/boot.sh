# Boots a local machine. It starts in the machine's folder, as process 1 of new namespaces and root of the hub's
# user namespace, and takes its settings from the environment (see ../box.ts).
set -eu
. "$PACKAGE_ROOT/src/local/guest/real-kubelet/boot.sh"

# /proc is still the host's, so this holds the pid that the host knows.
read -r stat </proc/self/stat
read -r boot_id </proc/sys/kernel/random/boot_id

hostname "$NAME"
# The kernel takes its time to clear away the cable of the last boot.
nsenter --net="$HUB_NETWORK" ip link delete "$CABLE" 2>/dev/null || true
ip link add eth0 address "$MAC" type veth peer name "$CABLE" netns "$HUB_NETWORK"
nsenter --net="$HUB_NETWORK" ip link set "$CABLE" master "$BRIDGE" up
# kubeadm finds its address by the default route, which ends at the hub.
ip -batch - <<END
link set lo up
address add $ADDRESS dev eth0
link set eth0 up
route add default via $GATEWAY
END

# The root holds only what is listed here, because a read-only view of the whole host would still offer its sockets
# and the user's secrets. It is new at each boot, so no path below follows a link that the machine has made.
mkdir -p root
mount -t tmpfs -o mode=755 tmpfs root

lend() {
  if [ -d "$1" ]; then mkdir -p "root$2"; else mkdir -p "root${2%/*}" && : >"root$2"; fi
  mount --rbind "$1" "root$2"
}

for path in /usr /bin /sbin /lib /lib32 /lib64; do
  if [ -L $path ]; then cp -P $path root; elif [ -d $path ]; then lend $path $path; fi
done
if [ -d /etc/alternatives ]; then lend /etc/alternatives /quorate/alternatives; fi
lend "$PACKAGE_ROOT/package.json" /quorate/package.json
lend "$PACKAGE_ROOT/dist" /quorate/dist
lend "$PACKAGE_ROOT/src/local/guest/bin" /quorate/bin
# npm puts a library inside the package or beside it, depending on what else is installed.
if [ -d "$PACKAGE_ROOT/node_modules" ]; then lend "$PACKAGE_ROOT/node_modules" /quorate/node_modules; fi
case ${PACKAGE_ROOT%/*} in */node_modules) lend "${PACKAGE_ROOT%/*}" /node_modules ;; esac
lend "$NODE" /quorate/node/bin/node
# Some builds of Node keep their libraries beside them.
if [ -d "${NODE%/*}/../lib" ]; then lend "${NODE%/*}/../lib" /quorate/node/lib; fi
lend "$TOOLS" /quorate/tools
lend seed /quorate/seed
for device in null zero full random urandom; do lend /dev/$device /dev/$device; done
ln -s /proc/self/fd root/dev/fd
ln -s fd/0 root/dev/stdin
ln -s fd/1 root/dev/stdout
ln -s fd/2 root/dev/stderr

own='etc home opt root srv tmp var usr/local'
for name in $own; do mkdir -p disk/$name root/$name; done
mkdir root/proc root/run root/host
mount -t proc proc root/proc
if [ "${KUBELET-}" = Real ]; then lend_for_real_kubelet; fi

# /proc is among these: where Quorate runs as root, the host's sysctls would be writable through it.
findmnt --submounts --raw --noheadings --output TARGET --mountpoint "$(pwd -P)/root" >mounts
while read -r target; do
  # findmnt writes unusual bytes as \xNN, which only coreutils' printf reads.
  case $target in *\\*) target=$(env printf %b "$target") ;; esac
  mount -o remount,bind,ro "$target"
done <mounts
for name in $own; do mount --bind disk/$name root/$name; done
mount -t tmpfs -o mode=755 tmpfs root/run
if [ "${KUBELET-}" = Real ]; then hand_over_to_machine_root; fi

printf '%s\n%s\n' "$boot_id" "$stat" >pid.new
mv pid.new pid

cd root
pivot_root . host
cd /
PATH=/usr/sbin:/usr/bin:/sbin:/bin
umount --lazy /host

if [ "${KUBELET-}" = Real ]; then run_in_own_user_namespace; fi

# Without the capabilities to mount and to change the network, all of the above is final. A user namespace made
# inside gives them back only over mounts that the kernel has locked. The shell stays as process 1 to reap orphans.
exec setpriv --no-new-privs --inh-caps=-all --bounding-set=-all,+chown,+dac_override,+fowner,+kill,+net_bind_service \
  env -i HOME=/root "PATH=/quorate/bin:/quorate/tools:/usr/local/sbin:/usr/local/bin:$PATH" \
  sh -c '/quorate/node/bin/node /quorate/dist/src/local/guest/init.js; exit'
