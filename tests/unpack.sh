#!/usr/bin/env bash
# unpack.sh FOLDER PACKAGE...: unpacks Debian packages, and what they need that is not installed,
# without installing them. So they add no user and start no service. FOLDER is made only once.
set -euo pipefail

[[ ! -d $1 ]] || exit 0
work=$(realpath --canonicalize-missing "$1.partial")
rm -rf "$work"
mkdir -p "$work/root"
(
    cd "$work"
    apt-get --simulate --reinstall --no-install-recommends install "${@:2}" |
        awk '$1 == "Inst" { print $2 }' | xargs apt-get -qq -o APT::Sandbox::User=root download
    for package in *.deb; do
        dpkg-deb --extract "$package" root
    done
)
mv "$work/root" "$1"
rm -r "$work"
