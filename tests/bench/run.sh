#!/usr/bin/env bash
# Builds Gangway, fetches Ray, Slurm and etcd into build-bench/, and prints the tables of
# docs/performance.md. Arguments choose rows; --help lists them.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly folder=$PWD/build-bench

fetch_ray() {
    command -v micromamba >/dev/null || {
        echo "bench: Ray comes from conda-forge. Install micromamba and run this again." >&2
        exit 1
    }
    micromamba create --quiet --yes --prefix "$folder/ray" --channel conda-forge \
        python=3.11 ray-default=2.54.0
}

deploy/install-deps.sh check iproute2 openmpi-bin pkg-config python3
mkdir -p "$folder"
[[ -x $folder/ray/bin/ray ]] || fetch_ray >&2
tests/unpack.sh "$folder/slurm" munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd >&2
tests/unpack.sh "$folder/etcd" etcd-server >&2
cmake -S . -B "$folder/build" -DGANGWAY_TESTS=ON >/dev/null
cmake --build "$folder/build" --parallel "$(nproc)" --target bench >/dev/null

# Ray's interpreter drives both systems.
PYTHONPATH=tests exec "$folder/ray/bin/python" tests/bench/report.py "$@"
