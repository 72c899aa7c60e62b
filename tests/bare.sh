#!/usr/bin/env bash
# bare.sh RELEASE SCRIPT [FILE...]: makes a bare Debian of that release, such as trixie, and runs a
# shell script there as root, in a copy of the checkout. So a missing install step shows. The account
# `user` owns the copy and may use sudo. The files are copied to /srv. All is deleted afterwards.
set -euo pipefail
cd "$(dirname "$0")/.."

(($# >= 2)) || { echo "usage: $0 RELEASE SCRIPT [FILE...]" >&2 && exit 2; }
((EUID == 0)) || exec sudo "$PWD/tests/bare.sh" "$@"
deploy/install-deps.sh debian-archive-keyring git mmdebstrap
mirror=$(protocol/transport/nng/apt-mirrors.sh | head -n 1)

# The mounts below are in a namespace of their own, so nothing is mounted here when this is removed.
root=$(mktemp -d /var/tmp/gangway-bare.XXXXXX)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
unshare --mount mmdebstrap --quiet --variant=minbase --include=sudo \
    --dpkgopt=force-unsafe-io "$1" "$root" "$mirror"
cp /etc/hosts "$root/etc"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d" # no service starts
echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
chroot "$root" /usr/sbin/useradd --create-home --shell /bin/bash user
chmod 755 "$root/home/user" # some tests run the programs as another user
mkdir "$root/home/user/gangway"
git -c safe.directory="$PWD" ls-files -z --cached --others --exclude-standard |
    tar --null --files-from - --ignore-failed-read --create | tar -C "$root/home/user/gangway" -x
chroot "$root" chown -R user: /home/user
(($# == 2)) || cp "${@:3}" "$root/srv"

# shellcheck disable=SC2016 # the inner shell expands these
unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$1" "$1"
    cd "$1"
    mount -t proc proc proc
    mount --bind -o ro proc/sys proc/sys # or a package such as procps would tune this kernel
    mount --rbind /dev dev
    mount --rbind /sys sys
    pivot_root . mnt
    umount --lazy /mnt
    cd /home/user/gangway
    env -i HOME=/root GANGWAY_NO_CGROUP=1 PATH=/usr/sbin:/usr/bin:/sbin:/bin bash -ec "$2"
    exit' - "$root" "$2"
