#!/usr/bin/env bash
# Prints the mirrors from which apt takes this system's own release, one a line, or nothing where
# there is no apt. It needs neither root nor `apt-get update`.
set -euo pipefail

command -v apt-get >/dev/null || exit 0
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "${VERSION_CODENAME:-sid}")
# shellcheck disable=SC2016 # apt expands these
apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 'Component: main' |
    sed -En "s/^($release|oldstable|stable|testing|unstable|sid) //p" | sort -u
