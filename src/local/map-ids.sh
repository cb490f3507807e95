# Usage: map-ids.sh UID_MAP GID_MAP COMMAND...
# Becomes COMMAND, as root of a new user namespace. A map is a list of triples: first ID inside, first outside, count.
set -eu

# Only a process outside a namespace can give it more than one ID, so another process makes it and this one follows.
unshare --user sleep 60 &
maker=$!
trap 'kill $maker 2>/dev/null' EXIT
own=$(readlink /proc/self/ns/user)
while made=$(readlink /proc/$maker/ns/user); [ "$made" = "$own" ]; do sleep 0.01; done

if [ "$(id -u)" = 0 ]; then
  # The kernel takes a map in one write.
  env printf '%s %s %s\n' $1 >/proc/$maker/uid_map
  env printf '%s %s %s\n' $2 >/proc/$maker/gid_map
else
  newuidmap $maker $1
  newgidmap $maker $2
fi
# A user who is root inside as it is keeps the groups that may let it reach its files.
case $1 in "0 $(id -u) "*) credentials=--preserve-credentials ;; *) credentials= ;; esac
shift 2
exec 9</proc/$maker/ns/user
kill $maker
wait $maker 2>/dev/null || true
exec nsenter --user=/proc/self/fd/9 $credentials sh -c 'exec "$@" 9<&-' sh "$@"
