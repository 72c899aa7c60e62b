#!/usr/bin/env bash
# Installs what the build needs, builds Gangway, and shows it at work on a throw-away cluster of
# three nodes on this machine. The GPUs are only declared, so none is needed.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly build=${GANGWAY_BUILD:-build}

say() {
    printf '\n# %s\n' "$*"
}

die() {
    echo "quickstart: $*" >&2
    exit 1
}

# Shows a command as one would type it, runs it, and keeps what it prints in $output.
show() {
    local word typed=()
    for word in "$@"; do
        [[ $word == *[\ \$]* ]] && typed+=("'$word'") || typed+=("$word")
    done
    echo "\$ ${typed[*]}"
    output=$("$@") || die "that command failed"
    [[ -z $output ]] || echo "$output"
}

expect() {
    [[ $1 == "$2" ]] || die "expected \"$2\", but got \"$1\""
}

# What a jq filter makes of a command's --json.
query() {
    gangway "${@:2}" --json | jq --raw-output "$1"
}

say "Installing what the build needs, and building."
deploy/install-deps.sh jq
cmake -S . -B "$build" >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null
PATH=$(realpath "$build/bin"):$PATH

# A home of its own keeps this cluster apart from any that you run.
unset GANGWAY_ADDRESS GANGWAY_TOKEN GANGWAY_TOKEN_FILE CUDA_VISIBLE_DEVICES
GANGWAY_HOME=$(mktemp -d)
export GANGWAY_HOME
trap 'gangway stop --force >/dev/null 2>&1 || true; rm -rf "$GANGWAY_HOME"' EXIT

declare -A agent_pids
start() {
    local name=$1
    shift
    show gangway start "$@" --node-name "$name" --num-cpus 8 --num-gpus 2 --json
    agent_pids[$name]=$(jq .agent_pid <<<"$output")
}

say "Start a head, which is also the first node, and join two more nodes to it."
start n1 --head --bind 127.0.0.1 --port 0
address=$(jq --raw-output .address <<<"$output")
start n2 --address "$address"
start n3 --address "$address"
show gangway node list
expect "$(query .nodes.ALIVE status)" 3

say "Reserve two bundles on different nodes: both, or neither."
show gangway group create 2:CPU=2,GPU=1 --strategy STRICT_SPREAD --name train --wait
survivor=$(query '.bundles[0].node' group show train)
victim=$(query '.bundles[1].node' group show train)
spare=$(query ".[].name | select(. != \"$survivor\" and . != \"$victim\")" node list)

greet() {
    # shellcheck disable=SC2016 # each rank's shell expands these
    show gangway run --group train -- sh -c 'echo $RANK on $GANGWAY_NODE has GPU $CUDA_VISIBLE_DEVICES'
    expect "$(sort <<<"$output")" "0 on $1 has GPU 0"$'\n'"1 on $2 has GPU 0"
}

say "Run a job in the group: one rank in each bundle."
greet "$survivor" "$victim"

say "Kill the agent of $victim, which holds bundle 1."
killed_at_ms=$(date +%s%3N)
show kill -9 "${agent_pids[$victim]}"
until [[ $(query '.state + " " + .bundles[1].node' group show train) == "CREATED $spare" ]]; do
    (($(date +%s%3N) - killed_at_ms < 20000)) || die "the group did not recover within 20 s"
    sleep 0.01
done

say "Within $(($(date +%s%3N) - killed_at_ms)) ms the group is whole again: bundle 1 is on $spare."
greet "$survivor" "$spare"

say "See the cluster, and what one agent holds."
show gangway status
expect "$(query '[.nodes.ALIVE, .nodes.DEAD, .resources.GPU.reserved] | @csv' status)" 2,1,2
show gangway node show "$spare"

say "Stop it all."
show gangway stop
say "Done. $build/bin/gangway --help lists the commands, and README.md says where to go next."
