#!/usr/bin/env bash
# gangway-cluster: starts, restarts and stops a cluster on the machines of a hosts file, over ssh.
#
# Each host is sent the same functions, those named remote_*, and then its own values as data. So
# neither the token nor any text of the hosts file is ever part of a command line for a shell.
set -euo pipefail
export LC_ALL=C

readonly max_file_bytes=$((4 * 1024 * 1024)) max_line_bytes=16384 max_hosts=20000 max_heads=9
readonly max_cause_bytes=2000 # a worker's report must fit in one atomic write to a pipe

usage() {
    cat <<'END'
Usage: gangway-cluster up|restart|down|check [FLAGS] HOSTS-FILE

  up       Start the head, then the nodes. What runs already is left running.
  restart  Replace the daemons with the installed programs, the head first. Ranks run on.
  down     Stop them all, unless ranks are running.
  check    Show how the file is read, and contact no host.

Each line of HOSTS-FILE is [USER@]HOST and any flags of 'gangway start'. The first is the head.
HOST may stand for several, as in gpu[01-04,07]. Three or more lines with --head, at the top, are
heads that stand in for each other. They get an etcd, unless each names one with --etcd.

Flags:
  --force              with down: even if that ends running ranks
  --parallel N         hosts at a time (default: 32)
  --timeout SECONDS    for each host (default: 180)
  --ssh-config FILE    ports, keys and jump hosts, in place of ~/.ssh/config
  --programs DIR       where gangway is on the hosts, if not on their PATH
  --home DIR           GANGWAY_HOME on the hosts
  --etcd-port PORT     for the heads' etcd, which also takes the next (default: 6480)

Example:
  printf '%s\n' 'head --no-agent' 'gpu1 --labels rack=r1' gpu2 > hosts
  gangway-cluster up hosts
END
}

printable() {
    printf '%s' "${1//[[:cntrl:]]/ }"
}

refuse() {
    echo "gangway-cluster: $(printable "$*")" >&2
    exit 2
}

# shellcheck source=deploy/cluster_heads.sh
source "$(dirname "$0")/cluster_heads.sh"

# On the hosts. A function ends by answering, or by failing with the cause on standard error.

remote_answer() {
    printf '\ngangway-answer %s\n' "$*"
}

# With any further arguments, only if the node also has these fields.
remote_node_is_up() {
    local view field
    view=$(gangway node show "$name" --json 2>/dev/null) || return
    for field in '"state": *"(ALIVE|DRAINING)"' "$@"; do
        [[ $view =~ $field ]] || return
    done
}

remote_saved_address() {
    cat "$home/address" 2>/dev/null
}

# The saved address may be another cluster's, so only its port is believed.
remote_find_coordinator() {
    local saved
    saved=$(remote_saved_address) || return
    export GANGWAY_ADDRESS=$address:${saved##*:}
    gangway status >/dev/null 2>&1
}

remote_head_up() {
    local outcome="already running"
    if remote_is_one_of_several "$@"; then
        remote_answer "- - one of several"
        return
    fi
    if ! remote_find_coordinator ||
        { [[ " $* " != *" --no-agent "* ]] && ! remote_node_is_up '"head": *true'; }; then
        # Only 'start --head' makes the head's own node, and restarting a coordinator stops no rank.
        gangway stop --coordinator-only >/dev/null &&
            gangway start --head --forget-settings "$@" >/dev/null || return
        outcome=started
    fi
    remote_answer "$(remote_saved_address) $(gangway token) $outcome"
}

remote_join() {
    printf '%s\n' "$token" | gangway start --address "$address" --token-file - --json "$@"
}

remote_node_up() {
    local answer outcome=started rejoin_patience_s=15
    if ! answer=$(remote_join "$@"); then
        [[ $answer =~ \"already_running\":\ *true ]] || return
        outcome="already running"
        SECONDS=0
        export GANGWAY_ADDRESS=$address GANGWAY_TOKEN=$token
        until remote_node_is_up; do
            if ((SECONDS > rejoin_patience_s)); then
                # Where the head is out of reach, the agent is not at fault, and keeps trying.
                gangway status >/dev/null || return
                gangway stop --node-name "$name" >/dev/null && remote_join "$@" >/dev/null || return
                outcome="restarted, as it was running but not in the cluster"
                break
            fi
            sleep 1
        done
    fi
    remote_answer "$outcome"
}

remote_head_restart() {
    local said
    said=$(gangway restart --coordinator-only) || return
    remote_answer "$(remote_saved_address) restarted, ${said#*, }"
}

# A head's own node keeps its way to the coordinator.
remote_own_node_restart() {
    [[ " $* " == *" --no-agent "* ]] || gangway restart --node-name "$name" >/dev/null || return
    remote_answer restarted
}

remote_node_restart() {
    local said
    said=$(gangway restart --node-name "$name" --address "$address") || return
    remote_node_is_up || { echo "it was restarted, but is not in the cluster" >&2 && return 1; }
    remote_answer "restarted, ${said#*, }"
}

remote_shut_down() {
    if remote_find_coordinator; then
        gangway stop --cluster "$@" >/dev/null && remote_answer "shut down"
    else
        remote_answer "no coordinator"
    fi
}

remote_stop() {
    gangway stop "$@" >/dev/null && remote_etcd_stop && remote_answer stopped
}

remote_main() {
    local values
    mapfile -d '' values
    local action=${values[0]} programs=${values[1]} likely_programs=${values[2]} home=${values[3]}
    local name=${values[4]:-$HOSTNAME} address=${values[5]} token=${values[6]}
    PATH=${programs:+$programs:}$PATH:$HOME/.local/bin:$likely_programs
    [[ -z $home ]] || export GANGWAY_HOME=$home
    home=${home:-${GANGWAY_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/gangway}}
    home=${home/#\~\//$HOME/}
    local root
    root=$(realpath -m -- "${values[7]:-$home}")
    unset GANGWAY_ADDRESS GANGWAY_TOKEN GANGWAY_TOKEN_FILE
    command -v gangway >/dev/null || {
        echo "gangway is not on the PATH there: install it, or name its folder with --programs" >&2
        return 1
    }
    "remote_$action" "${values[@]:8}"
}

# The hosts file. Host i has hosts[i], names[i] (empty for its host name) and the line lines[i].
# The first head_count are heads, which may state where they listen and how they are reached.

hosts=() names=() lines=() data_dirs=() binds=() stated_hosts=() words=()
head_count=0 runs_etcd=yes
declare -A takes_value=() line_of_node=() checked=()

refuse_line() {
    refuse "$file, line $number: $*"
}

# Sets `words`. Quotes and backslashes work as in a shell, but nothing is expanded.
split_line() {
    local rest=$1 word part
    local plain=$'^[^ \t\'"\\\\]+' single="^'([^']*)'" double='^"(([^"\\]|\\.)*)"' escaped='^\\(.)'
    local no_break_space=$'\xc2\xa0' typographic=$'\xe2\x80[\x93\x94\x98\x99\x9c\x9d]'
    words=()
    while rest=${rest#"${rest%%[![:blank:]]*}"} && [[ -n $rest && $rest != '#'* ]]; do
        word=
        while [[ $rest == [![:blank:]]* ]]; do
            if [[ $rest =~ $plain ]]; then
                part=${BASH_REMATCH[0]}
                [[ $part != *$no_break_space* && $part != *$typographic* ]] ||
                    refuse_line "'$part' has a typographic quote, dash or space: type a plain one"
            elif [[ $rest =~ $single || $rest =~ $escaped ]]; then
                part=${BASH_REMATCH[1]}
            elif [[ $rest =~ $double ]]; then
                part=${BASH_REMATCH[1]//'\"'/'"'}
                part=${part//"\\\\"/"\\"}
            else
                refuse_line "a quote is not closed, or the line ends with a backslash"
            fi
            word+=$part
            rest=${rest:${#BASH_REMATCH[0]}}
        done
        [[ $word != *[[:cntrl:]]* ]] || refuse_line "it holds a control character"
        words+=("$word")
    done
}

# The same, without the slots of an MPI or DeepSpeed hostfile: a node finds its own CPUs and GPUs.
split_host_line() {
    split_line "$1"
    while [[ ${words[1]-} =~ ^(max[-_])?slots=[0-9]+$ ]]; do
        words=("${words[0]}" "${words[@]:2}")
    done
}

# Sets `words` to the flags that host i has for 'gangway start'.
read_flags_of() {
    local word flags=()
    split_host_line "${lines[$1]}"
    for word in "${words[@]:1}"; do
        [[ $word == --head ]] || flags+=("$word")
    done
    words=("${flags[@]}")
}

# Adds to `expanded` the names that PREFIX and PATTERN give, as gpu[01-04,07] does in Slurm.
expand_hosts() {
    local prefix=$1 pattern=$2 ranges range rest first last i padded
    local bracket='^([^][]*)\[([^][]*)\](.*)$' bounds='^([0-9]{1,9})(-([0-9]{1,9}))?$'
    if [[ ! $pattern =~ $bracket ]]; then
        ((${#expanded[@]} < max_hosts)) || refuse_line "a cluster has at most $max_hosts nodes"
        expanded+=("$prefix$pattern")
        return
    fi
    prefix+=${BASH_REMATCH[1]} rest=${BASH_REMATCH[3]}
    IFS=, read -r -a ranges <<<"${BASH_REMATCH[2]},"
    for range in "${ranges[@]}"; do
        [[ $range =~ $bounds ]] || refuse_line "'[$range]' is not a range such as [01-04,07]"
        first=${BASH_REMATCH[1]} last=${BASH_REMATCH[3]:-$range}
        ((10#$first <= 10#$last)) || refuse_line "the range [$range] must rise"
        for ((i = 10#$first; i <= 10#$last; i++)); do
            printf -v padded '%0*d' "${#first}" "$i"
            expand_hosts "$prefix$padded" "$rest"
        done
    done
}

check_host() {
    local user='[[:alnum:]_][[:alnum:]_.@-]*' host='[[:alnum:]_][[:alnum:]_.-]*'
    local ipv6='[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*'
    [[ ! $1 =~ ^[^:]+:[0-9]+$ ]] || refuse_line "'$1' has a port: put that in an ssh config file"
    [[ $1 =~ ^($user@)?($host|$ipv6)$ ]] || refuse_line "'$1' is not HOST or USER@HOST"
}

learn_flags() {
    local line
    while IFS= read -r line; do
        [[ ! $line =~ ^\ \ (--[a-z-]+)\ ([A-Z]?) ]] ||
            takes_value[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
    done < <("$gangway" start --help)
}

# Sets the variables of add_host. `checkable` gets the flags that do not name files of that host.
read_line_flags() {
    local flag value given
    while (($#)); do
        flag=${1%%=*} value=${1#*=} given=("$1")
        [[ $flag == --* && -n ${takes_value[$flag]+known} ]] ||
            refuse_line "'$1' is not a flag of 'gangway start'; a line has one host, and then flags"
        if [[ -n ${takes_value[$flag]} && $1 != *=* ]]; then
            [[ ${2---} != --* ]] || refuse_line "$flag needs a value"
            shift
            value=$1 given+=("$1")
        fi
        shift
        case $flag in
        --address | --token-file | --block | --json | --fresh | --agent | --forget-settings | \
            --no-etcd | --etcd-begin | --etcd-replace)
            refuse_line "$flag cannot be used in a hosts file" ;;
        --head) is_head=yes && continue ;;
        --etcd) names_etcd=yes ;;
        --etcd-ca | --etcd-cert | --etcd-key) continue ;;
        --node-name) name=$value ;;
        --node-ip-address) node_ip=$value ;;
        --bind)
            [[ $value != *:* || $value == \[* ]] || value=[$value]
            [[ $value == 0.0.0.0 || $value == '[::]' ]] || bind=$value ;;
        --data-dir)
            [[ $value != '~'* ]] || refuse_line "~ is not expanded: write the whole path"
            data_dir=$value ;;
        esac
        checkable+=("${given[@]}")
    done
}

# 'gangway start' judges its flags first, and then gets no further than the empty token.
check_values() {
    local key=${*@Q} cause status=0
    [[ -z ${checked[$key]-} ]] || return 0
    cause=$("$gangway" start --token-file /dev/null "$@" 2>&1) || status=$?
    ((status == 3)) || refuse_line "${cause#gangway: }"
    checked[$key]=yes
}

add_head() {
    local other
    ((head_count == ${#hosts[@]})) || refuse_line "the heads must come before the other hosts"
    ((head_count < max_heads)) || refuse_line "a cluster has at most $max_heads heads"
    for other in "${hosts[@]}"; do
        [[ ${other##*@} != "${host##*@}" ]] || refuse_line "$host is a head already"
    done
    ((head_count > 0)) || [[ -z $names_etcd ]] || runs_etcd=
    [[ $names_etcd != "$runs_etcd" ]] || refuse_line "give --etcd to all the heads, or to none"
    head_count=$((head_count + 1))
    binds+=("${bind:-127.0.0.1}") stated_hosts+=("${bind:-$node_ip}")
}

add_host() {
    local line=$1 host=$2 role=--address=head checkable=()
    local name='' is_head='' names_etcd='' bind='' node_ip='' data_dir=''
    shift 2
    ((${#hosts[@]} < max_hosts)) || refuse_line "a cluster has at most $max_hosts nodes"
    check_host "$host"
    read_line_flags "$@"
    if [[ -n $is_head ]] || ((${#hosts[@]} == 0)); then
        role=--head
        add_head
    fi
    check_values "$role" "${checkable[@]}"
    if [[ " $* " != *" --no-agent "* ]]; then
        local node=${name:+node $name}
        node=${node:-host ${host##*@}}
        [[ -z ${line_of_node[$node]-} ]] ||
            refuse_line "$node is on line ${line_of_node[$node]} too: give each its own --node-name"
        line_of_node[$node]=$number
    fi
    hosts+=("$host") names+=("$name") lines+=("$line") data_dirs+=("$data_dir")
}

read_hosts() {
    local text line host expanded number=0
    [[ -r $file && ! -d $file ]] || refuse "cannot read the hosts file $file"
    if IFS= read -r -d '' -n "$max_file_bytes" text <"$file"; then
        ((${#text} < max_file_bytes)) || refuse "$file is past the limit of $max_file_bytes bytes"
        refuse "$file is not UTF-8 text (UTF-16, perhaps): save it as UTF-8"
    fi
    learn_flags
    while IFS= read -r line; do
        number=$((number + 1))
        ((${#line} <= max_line_bytes)) || refuse_line "past the limit of $max_line_bytes bytes"
        split_host_line "$line"
        expanded=()
        ((${#words[@]} == 0)) || expand_hosts '' "${words[0]}"
        for host in "${expanded[@]}"; do
            add_host "$line" "$host" "${words[@]:1}"
        done
    done < <(sed -e $'s/^\xef\xbb\xbf//' -e 's/\r$//' -e 's/\r/\n/g' <<<"$text")
    ((${#hosts[@]} > 0)) || refuse "$file names no host: put the head on its first line"
    [[ $head_count != 2 || -z $runs_etcd ]] ||
        refuse "$file has two heads, whose etcd would stop when either does: name a third"
}

# Reaching the hosts.

# Runs remote_ACTION on host i with the further arguments. Sets `reply` to its answer, or fails and
# sets it to the cause.
call() {
    local i=$1 action=$2 output status=0 answer=$'\n''gangway-answer ([[:print:]]*)'
    output=$(
        {
            # shellcheck disable=SC2046 # one word for each function
            declare -f $(compgen -A function remote_)
            echo 'remote_main; exit'
            printf '%s\0' "$action" "$programs" "${gangway%/*}" "$home" "${names[i]}" \
                "${address:-${binds[i]-}}" "$token" "${data_dirs[i]}" "${@:3}"
        } | timeout --foreground "$timeout_s" ssh "${ssh_flags[@]}" -- "${hosts[i]}" bash -s 2>&1
    ) || status=$?
    if [[ $output =~ $answer ]]; then
        reply=${BASH_REMATCH[1]}
        return 0
    fi
    ((${#output} <= max_cause_bytes)) || output=${output: -max_cause_bytes}
    reply=$(printable "${output#gangway: }")
    ((status != 124)) || reply="no answer within $timeout_s s${reply:+: $reply}"
    reply=${reply:-ssh ended with status $status and no answer}
    return $((status ? status : 1))
}

title() {
    printable "${hosts[$1]}${names[$1]:+ (${names[$1]})}"
}

node_up() {
    read_flags_of "$1"
    call "$1" node_up "${words[@]}"
}

node_restart() {
    call "$1" node_restart
}

host_down() {
    call "$1" stop "${force[@]}"
}

# Prints "INDEX ok|failed REPLY".
work_and_report() {
    local result
    "$1" "$2" && result=ok || result=failed
    echo "$2 $result $reply"
}

# For each host from `first` on.
run_workers() {
    local work=$1 first=$2 i
    for ((i = first; i < ${#hosts[@]}; i++)); do
        ((i - first < parallel)) || wait -n || true
        kill -0 $$ 2>/dev/null || break # the script was interrupted
        work_and_report "$work" "$i" &
    done
    wait
}

on_hosts() {
    local work=$1 first=$2 count=$2 i result reply failures=()
    while read -r i result reply; do
        count=$((count + 1))
        [[ $result == ok ]] || failures[i]="  $(title "$i"): $reply" reply=FAILED
        echo "[$count/${#hosts[@]}] $(title "$i"): $reply"
    done < <(run_workers "$work" "$first")
    ((${#failures[@]} == 0)) ||
        printf '%s\n' "${#failures[@]} of ${#hosts[@]} hosts failed; mend them and run again:" \
            "${failures[@]}" >&2
    ((${#failures[@]} == 0 && count == ${#hosts[@]}))
}

give_up() {
    echo "gangway-cluster: the head $(title "$1") $2: $reply" >&2
    exit 1
}

only_head_up() {
    local outcome
    read_flags_of 0
    call 0 head_up "${words[@]}" || give_up 0 "failed, so no node was started"
    if [[ $reply == *"one of several" ]]; then
        become_one_head
        call 0 head_up "${words[@]}" || give_up 0 "failed, so no node was started"
    fi
    read -r address token outcome <<<"$reply"
    echo "[1/${#hosts[@]}] $(title 0): $outcome, as the head at $address"
}

command_up() {
    local status=0
    if ((head_count == 1)); then
        only_head_up
    else
        heads_up
    fi
    on_hosts node_up "$head_count" || status=1
    report_head_failures "; mend them and run again" && ((status == 0)) || exit 1
    echo "The cluster is up. To use it from here:"
    echo "  ssh ${hosts[0]} ${home:+GANGWAY_HOME=${home@Q} }gangway token |" \
        "gangway connect $address --token-file -"
}

# No node may be newer than a head.
command_restart() {
    local i outcome
    for ((i = 0; i < head_count; i++)); do
        call "$i" head_restart || give_up "$i" "failed, so no other host was restarted"
        read -r "head_addresses[i]" outcome <<<"$reply"
        echo "[$((i + 1))/${#hosts[@]}] $(title "$i"): $outcome"
    done
    for ((i = 0; i < head_count; i++)); do
        read_flags_of "$i"
        call "$i" own_node_restart "${words[@]}" || give_up "$i" "could not restart its node"
    done
    address=$(IFS=, && echo "${head_addresses[*]}")
    on_hosts node_restart "$head_count"
    echo "The cluster runs the installed programs."
}

# The coordinator refuses for the whole cluster at once. Without one, each host refuses for itself.
command_down() {
    local i status ssh_failed=255 reply=
    for ((i = 0; i < head_count; i++)); do
        status=0
        [[ $reply == "shut down" ]] || call "$i" shut_down "${force[@]}" || status=$?
        ((status == 0 || status == ssh_failed || ${#force[@]} > 0)) ||
            give_up "$i" "did not shut down"
    done
    on_hosts host_down 0
    echo "The cluster is down. Its store is kept for the next 'up'."
}

command_check() {
    local i role=head
    for i in "${!hosts[@]}"; do
        ((i < head_count)) || role=node
        read_flags_of "$i"
        words=("${hosts[i]}" "${words[@]}")
        echo "$role ${words[*]@Q}"
    done
}

read_arguments() {
    local parsed
    local known=help,force,parallel:,timeout:,ssh-config:,programs:,home:,etcd-port:
    parsed=$(getopt --name gangway-cluster --options h --longoptions "$known" -- "$@") || exit 2
    eval "set -- $parsed"
    while [[ $1 != -- ]]; do
        case $1 in
        -h | --help) usage && exit ;;
        --force) force=(--force) && shift && continue ;;
        --parallel) parallel=$2 ;;
        --timeout) timeout_s=$2 ;;
        --ssh-config) ssh_flags+=(-F "$2") ;;
        --programs) programs=$2 ;;
        --home) home=$2 ;;
        --etcd-port) etcd_port=$2 ;;
        esac
        shift 2
    done
    [[ $# == 3 && $2 =~ ^(up|restart|down|check)$ ]] || { usage >&2 && exit 2; }
    command=$2 file=$3
    [[ $command == down || ${#force[@]} == 0 ]] || refuse "--force is only for 'down'"
    [[ $parallel =~ ^[1-9][0-9]{0,2}$ ]] || refuse "--parallel takes a number from 1 to 999"
    [[ $timeout_s =~ ^[1-9][0-9]{0,5}$ ]] || refuse "--timeout takes a whole number of seconds"
    [[ $etcd_port =~ ^[1-9][0-9]{0,4}$ && $etcd_port -lt 65535 ]] ||
        refuse "--etcd-port takes a number from 1 to 65534"
}

force=() parallel=32 timeout_s=180 programs='' home='' token='' etcd_port=6480
address='' # the heads', as the nodes dial them. Until that is known, a head is sent its own host
ssh_flags=(-T -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=10 -o LogLevel=ERROR)
read_arguments "$@"
here=$(dirname "$(realpath "$0")")
gangway=$(PATH=$here:$PATH command -v gangway) ||
    refuse "gangway is neither beside this script nor on the PATH: build or install it"
read_hosts
"command_$command"
