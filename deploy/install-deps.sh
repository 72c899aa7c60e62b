#!/usr/bin/env bash
# Installs what building Gangway needs on Debian or Ubuntu, and any further packages named as
# arguments. When all are there it changes nothing, and needs neither root nor a network.
set -euo pipefail

packages=(
    ca-certificates
    cmake
    gcc
    libc6-dev
    libcurl4-gnutls-dev
    libev-dev
    libgnutls28-dev
    libjansson-dev
    libmicrohttpd-dev
    libmsgpack-dev
    libpmix-dev
    libsqlite3-dev
    libzstd-dev
    make
    nettle-dev
    patch
    patchelf
    uthash-dev
    "$@"
)

die() {
    echo "install-deps: $*" >&2
    exit 1
}

command -v apt-get >/dev/null ||
    die "this system has no apt-get. Install its equivalents of: ${packages[*]}"

# Scripts that run side by side take turns here, since apt-get update does not wait for its lock.
exec 9<"$0"
flock 9

missing=()
for package in "${packages[@]}"; do
    status=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null || true)
    grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
if ((EUID != 0)); then
    command -v sudo >/dev/null ||
        die "run this as root, or install sudo. Missing packages: ${missing[*]}"
    apt=(sudo "${apt[@]}")
fi

echo "Installing ${missing[*]}"
"${apt[@]}" update
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null 9<&-
