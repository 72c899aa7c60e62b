#!/usr/bin/env bash
#SBATCH --job-name=gangway
#
# Starts a cluster on the nodes of a Slurm allocation, runs one command with it, and removes it.
# The job's exit code is the command's. `gangway` must be on the PATH on every node.
#
#     sbatch --nodes 4 --gpus-per-node 8 --exclusive slurm.sh python sweep.py
#
# Each node has a temporary home of its own, so no file system need be shared and several such jobs
# can run side by side. Slurm does not encrypt a step's input, so the token travels sealed by MUNGE,
# for this user alone. What the ranks printed is left in gangway-JOBID/ of the working folder.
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
    export GANGWAY_HOME
    trap keep_output EXIT
    trap : TERM # Slurm signals the agent too, which needs its home until the ranks have ended.
    sed -n "$((SLURM_NODEID + 1))p" | unmunge --metadata /dev/null |
        gangway start --block --token-file - "${flags[@]}" >/dev/null
}

# If it cannot be moved, the output stays where it is, and all else goes.
keep_output() {
    trap '' TERM
    local output=$GANGWAY_HOME/nodes/$SLURMD_NODENAME/output kept=gangway-$SLURM_JOB_ID
    if [[ -z $(find "$output" -type f -size +0 -print -quit 2>/dev/null) ]] ||
        { mkdir -p "$kept" && mv --backup=numbered -T "$output" "$kept/$SLURMD_NODENAME"; }; then
        rm -rf "$GANGWAY_HOME"
    else
        rm -f "$GANGWAY_HOME/token" "${output%/*}/token"
        echo "slurm.sh: the output of the ranks on $SLURMD_NODENAME stays in $output there" >&2
    fi
}

# A line for each node, since MUNGE lets a machine open each only once.
sealed_tokens() {
    for ((node = 0; node < SLURM_JOB_NUM_NODES; node++)); do
        munge --restrict-uid "$UID" --cipher aes128 --input "$GANGWAY_HOME/token"
    done
}

clean_up() {
    trap '' TERM
    trap - EXIT
    # Nodes that have not joined hear of no shutdown, and only the end of their step stops them.
    gangway stop --cluster --force >/dev/null 2>&1 && [[ -n ${joined-} ]] ||
        kill "${step-}" 2>/dev/null || true
    wait
    gangway stop >/dev/null || true
    rm -rf "$GANGWAY_HOME"
}

[[ -n ${SLURM_JOB_ID-} && $# -gt 0 ]] || die "use it as: sbatch [SBATCH-FLAGS] slurm.sh COMMAND..."
for program in gangway munge; do
    command -v $program >/dev/null || die "$program is not on the PATH"
done

unset GANGWAY_ADDRESS GANGWAY_TOKEN GANGWAY_TOKEN_FILE
GANGWAY_HOME=$(mktemp -d)
export GANGWAY_HOME
trap clean_up EXIT
trap 'clean_up; exit 143' TERM # a bare exit could cut short a clean-up that had just begun

gangway start --head --no-agent --port 0 >/dev/null
sealed_tokens >"$GANGWAY_HOME/sealed"
srun --nodes "$SLURM_JOB_NUM_NODES" --ntasks "$SLURM_JOB_NUM_NODES" --ntasks-per-node 1 \
    --whole --overlap --cpu-bind none --export ALL --input all --kill-on-bad-exit=0 --wait 0 \
    bash -c "$(declare -f run_node keep_output); run_node \"\$1\"" gangway-node \
    "$(<"$GANGWAY_HOME/address")" <"$GANGWAY_HOME/sealed" &
step=$!

until (($(gangway node list --json | grep -c '"state": "ALIVE"') >= SLURM_JOB_NUM_NODES)); do
    kill -0 "$step" 2>/dev/null || die "the nodes could not start; their errors are above"
    ((SECONDS < join_patience_s)) || die "not every node joined within $join_patience_s s"
    sleep 0.2
done
joined=yes

"$@"
