#!/usr/bin/env bash
# Installs what the tests need, builds Gangway twice (optimised, and with AddressSanitizer and
# UBSan) and runs every test. Those that make network namespaces are skipped without root.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly optimised=build-tests/optimised sanitized=build-tests/sanitized
readonly tools=$PWD/build-tests/tools reports=$PWD/build-tests/reports
readonly wheel_tools=$PWD/build-tests/wheel-tools
# Debian's, which has the packages below whatever else is on the PATH.
readonly python=/usr/bin/python3
# Most cluster tests wait rather than compute, so many share a processor.
readonly waiting_tests_at_once=8

# Takes one program out of a package that would start a server if it were installed.
unpack() (
    local package=$1 program=$2
    [[ ! -x /$program && ! -x $tools/$program ]] || exit 0
    mkdir -p "$tools"
    cd "$tools"
    apt-get -qq -o APT::Sandbox::User=root download "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x "./$program"
    rm "$package"_*.deb
)

install_tools() {
    deploy/install-deps.sh check chromium chromium-driver dpkg-dev file git groff-base iproute2 \
        libwrap0 nftables ninja-build openssh-client openssl pkg-config python3-msgpack \
        python3-psutil python3-pytest python3-pytest-timeout python3-pytest-xdist \
        python3-selenium python3-torch systemd
    unpack openssh-server usr/sbin/sshd
    unpack prometheus usr/bin/promtool
    PATH=$PATH:$tools/usr/bin

    # Debian 12 lacks the wheel's build backend, so without micromamba those tests are skipped.
    if [[ ! -x $wheel_tools/bin/python ]] && command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$wheel_tools" --channel conda-forge \
            python=3.9 pip scikit-build-core=1.1
    fi
}

build() {
    cmake -S . -B "$1" -G Ninja -DGANGWAY_TESTS=ON -DGANGWAY_WERROR=ON "${@:2}" >/dev/null &&
        cmake --build "$1" --parallel "$(nproc)" -- --quiet
}

unit_tests() {
    ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --output-junit "$reports/$title.xml"
}

cluster_tests() {
    local folder=$1 markers=$2 at_once=$3
    GANGWAY_BUILD=$folder "$python" -m pytest -q -m "$markers" -n "$at_once" --durations 5 \
        --junitxml "$reports/$title.xml"
}

# A stage that fails is noted, and does not stop the others. Its command may read $title.
stage() {
    local title=$1 began=$SECONDS
    echo "== $title"
    "${@:2}" || echo "$title" >>"$reports/failed"
    echo "== $title: $((SECONDS - began)) s"
}

install_tools
rm -rf "$reports"
mkdir -p "$reports"
stage "Optimised build" build "$optimised"
[[ ! -e $reports/failed ]] || exit 1
stage "Quick start" env GANGWAY_BUILD="$optimised" deploy/quickstart.sh

# What only computes goes on, at a lower priority, while the cluster tests wait.
(
    renice -n 15 -p "$BASHPID" >/dev/null
    stage "Sanitized build" build "$sanitized" -DGANGWAY_SANITIZE=ON \
        -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_C_FLAGS="-O1 -g1"
    stage "Unit tests and simulator" unit_tests "$optimised"
    stage "Unit tests and simulator, sanitized" unit_tests "$sanitized"
    stage "Fuzzing" tests/fuzz/run.sh
) >"$reports/background.log" 2>&1 &
stage "Cluster tests" cluster_tests "$optimised" "not heavy" "$waiting_tests_at_once"
stage "Heavy cluster tests" cluster_tests "$optimised" heavy 0
wait $!
cat "$reports/background.log"
stage "Cluster tests, sanitized" cluster_tests "$sanitized" "sanitized and not heavy" \
    "$waiting_tests_at_once"

[[ ! -e $reports/failed ]] || sed 's/^/FAILED: /' "$reports/failed"
"$python" tests/total.py "$reports"/*.xml
[[ ! -e $reports/failed ]]
