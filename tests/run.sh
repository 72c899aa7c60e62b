#!/usr/bin/env bash
# Installs what the tests need, builds Gangway twice (optimised, and with AddressSanitizer and
# UBSan) and runs every test. Those that make network namespaces are skipped without root, and
# those that need conda-forge without micromamba. With --quick, it runs only the optimised build's
# unit tests and the cluster tests that are neither heavy nor long.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ $# == 0 || $* == --quick ]] || { echo "usage: $0 [--quick]" >&2 && exit 2; }
readonly quick=${1-}
readonly optimised=build-tests/optimised sanitized=build-tests/sanitized
readonly tools=$PWD/build-tests/tools reports=$PWD/build-tests/reports
# Debian's, which has the packages below whatever else is on the PATH.
readonly python=/usr/bin/python3
# Most cluster tests wait rather than compute, so many share a processor.
readonly waiting_tests_at_once=8
# This machine's cgroups are not ours to change.
export GANGWAY_NO_CGROUP=1

# Debian 12 has it only in the package of Prometheus, which would start a server if installed.
unpack_promtool() (
    [[ ! -x $tools/usr/bin/promtool ]] || exit 0
    mkdir -p "$tools"
    cd "$tools"
    apt-get -qq -o APT::Sandbox::User=root download \
        "$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)"
    dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
    rm ./*.deb
)

# The stamp shows that the environment is whole, and has these packages.
from_conda_forge() {
    local prefix=$1 stamp=$1/packages
    shift
    [[ $(cat "$stamp" 2>/dev/null) != "$*" ]] || return 0
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    echo "$*" >"$stamp"
}

install_tools() {
    deploy/install-deps.sh check chromium chromium-driver curl dpkg-dev file git groff-base \
        iproute2 libmpich-dev libopenmpi-dev mpich nftables ninja-build openmpi-bin openssh-client \
        openssl pkg-config procps python3-msgpack python3-psutil python3-pytest \
        python3-pytest-timeout python3-pytest-xdist python3-selenium systemd
    tests/unpack.sh build-tests/sshd openssh-server
    tests/unpack.sh build-tests/etcd etcd-server
    unpack_promtool
    PATH=$PATH:$tools/usr/bin
    [[ ! $quick ]] || return 0

    deploy/install-deps.sh python3-torch
    tests/unpack.sh build-tests/slurm munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd
    if [[ $(uname -m) == x86_64 ]]; then
        deploy/install-deps.sh qemu-system-x86
        tests/unpack.sh build-tests/guest busybox-static linux-image-cloud-amd64
    fi
    command -v micromamba >/dev/null || return 0
    # Debian 12 lacks the wheel's build backend.
    from_conda_forge "$PWD/build-tests/wheel-tools" python=3.9 pip scikit-build-core=1.1
    export GANGWAY_FRAMEWORKS=$PWD/build-tests/frameworks
    from_conda_forge "$GANGWAY_FRAMEWORKS" python=3.12 pytorch-cpu lightning accelerate \
        transformers jax mpi4py openmpi setproctitle conda bubblewrap jupyter_server ipykernel
}

build() {
    cmake -S . -B "$1" -G Ninja -DGANGWAY_TESTS=ON -DGANGWAY_WERROR=ON "${@:2}" >/dev/null &&
        cmake --build "$1" --parallel "$(nproc)" -- --quiet
}

# A session of its own has its own share of the processors, where Linux shares them by session.
unit_tests() {
    ${session-} ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --output-junit "$reports/$title.xml" "${@:2}"
}

# Its peers give up on each other by the clock, so it must not be starved.
transport_tests() {
    session="setsid --wait" unit_tests "$1" --tests-regex '^transport$'
}

computing_tests() {
    unit_tests "$1" --exclude-regex '^transport$'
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

# What only computes goes on, at a lower priority, while the cluster tests wait.
compute() {
    renice -n 15 -p "$BASHPID" >/dev/null
    stage "Unit tests and simulator" computing_tests "$optimised"
    [[ ! $quick ]] || return 0
    stage "Sanitized build" build "$sanitized" -DGANGWAY_SANITIZE=ON \
        -DCMAKE_BUILD_TYPE=Sanitized -DCMAKE_C_FLAGS="-O1 -g1"
    stage "Unit tests and simulator, sanitized" computing_tests "$sanitized"
    stage "Fuzzing" tests/fuzz/run.sh
}

install_tools
rm -rf "$reports"
mkdir -p "$reports"
stage "Optimised build" build "$optimised" -DCMAKE_C_FLAGS_RELWITHDEBINFO="-O2 -g1"
[[ ! -e $reports/failed ]] || exit 1
export GANGWAY_NNG_ARCHIVE=$PWD/$optimised/nng.tar.gz
stage "Quick start" env GANGWAY_BUILD="$optimised" deploy/quickstart.sh

compute >"$reports/background.log" 2>&1 &
stage "Transport" transport_tests "$optimised" >"$reports/transport.log" 2>&1 &
stage "Cluster tests" cluster_tests "$optimised" "not heavy${quick:+ and not long}" "$waiting_tests_at_once"
[[ $quick ]] || stage "Heavy cluster tests" cluster_tests "$optimised" heavy 0
wait
cat "$reports/background.log"
if [[ ! $quick ]]; then
    stage "Transport, sanitized" transport_tests "$sanitized" >>"$reports/transport.log" 2>&1 &
    stage "Cluster tests, sanitized" cluster_tests "$sanitized" \
        "sanitized and not heavy" "$waiting_tests_at_once"
    wait
fi
cat "$reports/transport.log"

[[ ! -e $reports/failed ]] || sed 's/^/FAILED: /' "$reports/failed"
"$python" tests/total.py "$reports"/*.xml
[[ ! -e $reports/failed ]]
