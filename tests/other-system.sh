#!/usr/bin/env bash
# Tests on the tested system that this machine is not, in a bare root. Run tests/run.sh first, which
# leaves the wheel that is tried there.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=/dev/null
if [[ $(. /etc/os-release && echo "$VERSION_CODENAME") == bookworm ]]; then
    release=trixie
    wheels=(build-tests/optimised/wheel/*.whl)
else
    release=bookworm
    wheels=() # a wheel needs the C library that it was built with, or a later one
fi

# The wheel comes first, while the system has none of the libraries that Gangway is built with.
# The quick start's build is unoptimised, to save time.
# shellcheck disable=SC2016 # the shell in the root expands these
tests/bare.sh $release '
    set -o pipefail
    for wheel in $(find /srv -name "*.whl"); do
        apt-get -qq update
        apt-get -qq install --yes --no-install-recommends python3-venv >/dev/null 2>&1
        python3 -m venv /opt/wheel
        /opt/wheel/bin/pip install --quiet --no-index "$wheel"
        /opt/wheel/bin/python tests/wheel_user.py
    done
    runuser -u user -- env CMAKE_BUILD_TYPE=None deploy/quickstart.sh | tail -n 1
    tests/run.sh --quick' "${wheels[@]}"
