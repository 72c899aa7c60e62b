#!/usr/bin/env bash
#SBATCH --job-name=gangway
#
# Starts a cluster on the nodes of a Slurm allocation, runs one command with it, and removes it.
# The job's exit code is the command's. `gangway` must be on the PATH on every node.
#
#     sbatch --nodes 4 --gpus-per-node 8 --exclusive slurm.sh python sweep.py
#
# Each node has a temporary home of its own, and gets the token on standard input, so no file system
# need be shared and several such jobs can run side by side.
set -euo pipefail

readonly join_patience_s=300

die() {
    echo "slurm.sh: $*" >&2
    exit 1
}

# What srun runs on each node. It offers what Slurm granted, which may be less than can be detected.
run_node() {
    local memory_mib=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
    local flags=(--address "$1" --node-name "$SLURMD_NODENAME" --num-cpus "$SLURM_CPUS_ON_NODE")
    ((memory_mib == 0)) || flags+=(--memory "${memory_mib}M")
    [[ -n ${CUDA_VISIBLE_DEVICES-} ]] || flags+=(--num-gpus 0)
    GANGWAY_HOME=$(mktemp -d) || return
    trap 'rm -rf "$GANGWAY_HOME"' EXIT
    trap : TERM # Slurm signals the agent too, which needs its home until the ranks have ended.
    gangway start --block --token-file - "${flags[@]}" >/dev/null
}

clean_up() {
    trap '' TERM
    # Nodes that have not joined hear of no shutdown, and only the end of their step stops them.
    gangway stop --cluster --force >/dev/null 2>&1 && [[ -n ${joined-} ]] ||
        kill "${step-}" 2>/dev/null || true
    wait
    gangway stop >/dev/null || true
    rm -rf "$GANGWAY_HOME"
}

[[ -n ${SLURM_JOB_ID-} && $# -gt 0 ]] || die "use it as: sbatch [SBATCH-FLAGS] slurm.sh COMMAND..."
command -v gangway >/dev/null || die "gangway is not on the PATH"

unset GANGWAY_ADDRESS GANGWAY_TOKEN GANGWAY_TOKEN_FILE
GANGWAY_HOME=$(mktemp -d)
export GANGWAY_HOME
trap clean_up EXIT
trap 'exit 143' TERM

gangway start --head --no-agent --port 0 >/dev/null
srun --nodes "$SLURM_JOB_NUM_NODES" --ntasks "$SLURM_JOB_NUM_NODES" --ntasks-per-node 1 \
    --whole --overlap --cpu-bind none --export ALL --input all --kill-on-bad-exit=0 --wait 0 \
    bash -c "$(declare -f run_node); run_node \"\$1\"" gangway-node "$(<"$GANGWAY_HOME/address")" \
    <"$GANGWAY_HOME/token" &
step=$!

until (($(gangway node list | grep -cw ALIVE) >= SLURM_JOB_NUM_NODES)); do
    kill -0 "$step" 2>/dev/null || die "the nodes could not start; their errors are above"
    ((SECONDS < join_patience_s)) || die "not every node joined within $join_patience_s s"
    sleep 0.2
done
joined=yes

"$@"
