#!/usr/bin/env bash
# Installs what the tests need, builds Gangway twice (optimised, and with AddressSanitizer and
# UBSan) and runs every test. Those that make network namespaces are skipped without root.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly optimised=build-tests/optimised sanitized=build-tests/sanitized
readonly reports=build-tests/reports
# Debian's, which has the packages below whatever else is on the PATH.
readonly python=/usr/bin/python3
# Most cluster tests wait rather than compute, so many share a processor.
readonly waiting_tests_at_once=8

deploy/install-deps.sh check iproute2 nftables ninja-build openssl pkg-config python3-msgpack \
    python3-psutil python3-pytest python3-pytest-timeout python3-pytest-xdist python3-torch

build() {
    local folder=$1
    shift
    cmake -S . -B "$folder" -G Ninja -DGANGWAY_TESTS=ON -DGANGWAY_WERROR=ON "$@" >/dev/null
    nice cmake --build "$folder" --parallel "$(nproc)"
}

# A stage that fails does not stop the others.
failed=0

unit_tests() {
    local name=$1 folder=$2
    echo "== Unit tests, $name"
    nice ctest --test-dir "$folder" --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --output-junit "$PWD/$reports/unit-$name.xml"
}

cluster_tests() {
    local name=$1 folder=$2 markers=$3 at_once=$4
    echo "== Cluster tests, $name"
    GANGWAY_BUILD=$folder "$python" -m pytest -q -m "$markers" -n "$at_once" \
        --junitxml "$reports/cluster-$name.xml"
}

rm -rf "$reports"
mkdir -p "$reports"
echo "== Building, optimised"
build "$optimised"

# The processors' work, at a lower priority, fills the gaps that the waiting tests leave.
{
    echo "== Building, sanitized"
    build "$sanitized" -DGANGWAY_SANITIZE=ON
    unit_tests optimised "$optimised" || failed=1
    unit_tests sanitized "$sanitized" && ((!failed))
} >"$reports/background.log" 2>&1 &
background=$!
cluster_tests optimised "$optimised" "not heavy" "$waiting_tests_at_once" || failed=1
wait "$background" || failed=1
cat "$reports/background.log"

cluster_tests heavy "$optimised" heavy 0 || failed=1
cluster_tests sanitized "$sanitized" "sanitized and not heavy" "$waiting_tests_at_once" || failed=1

"$python" tests/total.py "$reports"/*.xml
exit "$failed"
