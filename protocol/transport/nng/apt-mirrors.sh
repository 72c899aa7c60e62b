#!/usr/bin/env bash
# from-apt-mirror.sh PATH SHA256 FILE: downloads a file of Debian's archive from the mirror that apt
# uses here, through apt's own proxies and logins. It needs neither root nor `apt-get update`.
set -euo pipefail

readonly helper=/usr/lib/apt/apt-helper
[[ -x $helper ]] || exit 1
# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "${VERSION_CODENAME:-sid}")

# shellcheck disable=SC2016 # apt expands these
while read -r suite mirror; do
    [[ $suite =~ ^($release|oldstable|stable|testing|unstable|sid)$ ]] || continue
    "$helper" -qq -o APT::Sandbox::User=root -o Acquire::Retries=3 \
        download-file "$mirror$1" "$3" "SHA256:$2" && exit 0
done < <(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' \
    'Component: main' | sort -u)
exit 1
