#!/usr/bin/env bash
# Builds Gangway, fetches Ray and Slurm into build-bench/, and prints the tables of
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

# The packages are unpacked, not installed, so they add no user and start no service.
fetch_slurm() (
    rm -rf "$folder/packages"
    mkdir "$folder/packages"
    cd "$folder/packages"
    apt-get --simulate --reinstall --no-install-recommends install \
        munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd |
        awk '$1 == "Inst" { print $2 }' | xargs apt-get -qq -o APT::Sandbox::User=root download
    for package in *.deb; do
        dpkg-deb --extract "$package" unpacked
    done
    mv unpacked "$folder/slurm"
)

deploy/install-deps.sh check iproute2 pkg-config python3
mkdir -p "$folder"
[[ -x $folder/ray/bin/ray ]] || fetch_ray >&2
[[ -d $folder/slurm ]] || fetch_slurm >&2
cmake -S . -B "$folder/build" -DGANGWAY_TESTS=ON >/dev/null
cmake --build "$folder/build" --parallel "$(nproc)" --target bench >/dev/null

# Ray's interpreter drives both systems.
exec "$folder/ray/bin/python" tests/bench/report.py "$@"
