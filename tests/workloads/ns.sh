#!/bin/sh
# ns.sh DIR [args for py_target.py]: python as pid 1 of its own mount+pid namespace, from an overlayfs
# path (DIR/m/py) that does not exist outside. Host pid = the only child of this process.
set -eu
D=$1; shift; H=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$D/l" "$D/u" "$D/w" "$D/m"; [ -f "$D/l/py" ] || cp /usr/bin/python3 "$D/l/py"
# shellcheck disable=SC2016 # the inner shell expands them
exec unshare -m -p -f --mount-proc --kill-child sh -c 'D=$1; S=$2; shift 2
mount -t overlay overlay -o "lowerdir=$D/l,upperdir=$D/u,workdir=$D/w" "$D/m" && exec "$D/m/py" -I -S "$S" "$@"' sh "$D" "$H/py_target.py" "$@"
