#!/bin/sh
# The in-memory provider listens on every interface and authenticates nobody, so the suite gets a network with only loopback.
set -eu
[ -n "${QUORATE_UPSTREAM_BIN:-}" ] || exec vitest run --project upstream "$@"

# Nothing can be installed from in there.
node --input-type=module -e "await (await import('./dist/src/local/tools.js')).installAllTools()"
export PATH="$PATH:/usr/sbin:/sbin"
exec unshare --user --map-root-user --net sh -ec 'ip link set lo up; exec vitest run --project upstream "$@"' sh "$@"
