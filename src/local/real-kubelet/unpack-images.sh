# Usage: unpack-images.sh DEBIAN ARCHIVES STORE MACHINE_ROOT ID_MAP
# Has containerd import a folder of OCI archives, with STORE as its /var/lib/containerd. It starts as a hub's root does,
# in namespaces of its own, and runs containerd as a machine's root.
set -eu

# That user may be unable to reach these where they are.
exec 3<"$1" 4<"$2" 5<"$3" 6<"${0%/*}/../map-ids.sh"
mount -t tmpfs tmpfs /run
cd /run
mkdir debian archives store
mount --no-canonicalize --bind /proc/self/fd/3 debian
mount --no-canonicalize --bind /proc/self/fd/4 archives
mount --no-canonicalize --bind /proc/self/fd/5 store
cat <&6 >map-ids.sh
chown "$4:$4" store

cat >config.toml <<END
version = 2
root = "/run/store"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
END

exec env -i PATH=/run/debian/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin sh map-ids.sh "$5" "$5" unshare --mount sh -ec '
  containerd --config config.toml --log-level warn &
  until [ -S containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
  export CONTAINERD_NAMESPACE=k8s.io
  for archive in archives/*.tar; do ctr images import "$archive"; done
  # Once a layer is unpacked, only an export needs it. The garbage collector would take its file too late.
  ctr content delete $(find store/*.content/blobs -type f -size +100k -printf "sha256:%f\n" -delete)
  kill $!
  wait' 3<&- 4<&- 5<&- 6<&-
