#!/usr/bin/env bash
# Runs a command, as root, with every process that it starts held up at random: see jitter.c.
# The library is named in an /etc of the command's own, since tests choose their programs' variables.
set -euo pipefail

(($#)) || { echo "usage: $0 COMMAND..." >&2 && exit 2; }
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/upper" "$folder/work"
chmod 755 "$folder" "$folder/upper"
cc -O2 -D_GNU_SOURCE -shared -fPIC "$(dirname "$0")/jitter.c" -o "$folder/jitter.so"
echo "$folder/jitter.so" >"$folder/upper/ld.so.preload"
# shellcheck disable=SC2016 # the inner shell expands these
unshare --mount sh -c \
    'mount -t overlay overlay -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc && exec "$@"' \
    "$folder" "$@"
