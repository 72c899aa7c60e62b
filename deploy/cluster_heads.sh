# The part of gangway-cluster for several heads, and for the etcd that it runs on them. The build
# puts it in the place of the line in cluster.sh that names it.
#
# On a head, `root` is the home or its --data-dir. root/etcd holds the member's data, its key and
# certificate, the authority that all heads share, its process id and its log.
# shellcheck shell=bash disable=SC2154,SC2034 # the variables are shared with cluster.sh

# On the hosts.

remote_need() {
    local program
    for program; do
        command -v "$program" >/dev/null ||
            { echo "several heads need $program, which is not on the PATH there" >&2 && return 1; }
    done
}

# Repeats a command for up to 30 s. Only its last try may complain.
remote_persist() {
    local until=$((SECONDS + 30))
    while ((SECONDS < until)); do
        "$@" 2>/dev/null && return
        sleep 0.2
    done
    "$@"
}

# With an argument, only if it has just these URLs.
remote_uses_etcd() {
    grep -qsz ^etcd= "$root/coordinator/settings" &&
        { [[ -z ${1-} ]] || grep -qzxF "etcd=$1" "$root/coordinator/settings"; }
}

# A coordinator does not write the default down.
remote_coordinator_port() {
    cat "$root/coordinator/port" 2>/dev/null || echo 6479
}

remote_coordinator_listens() {
    local host=${1#[}
    (: <>"/dev/tcp/${host%]}/$(remote_coordinator_port)") 2>/dev/null
}

# Answers with the head's host, its IP address, three facts, and its token if it has one.
remote_survey() {
    local host=$1 ip fact facts=()
    [[ -z $2 ]] || remote_need etcd openssl curl || return
    [[ -n $host ]] || host=$(gangway address) || return
    ip=$host
    [[ $ip == *:* || $ip =~ ^[0-9.]+$ ]] || read -r ip _ < <(getent ahosts "$host")
    [[ -n $ip ]] || { echo "cannot resolve $host" >&2 && return 1; }
    [[ $host != *:* || $host == \[* ]] || host=[$host]
    [[ $ip != *:* || $ip == \[* ]] || ip=[$ip]
    remote_uses_etcd && facts+=(1) || facts+=(0)
    for fact in coordinator/store.db etcd/data/member; do
        [[ -e $root/$fact ]] && facts+=(1) || facts+=(0)
    done
    remote_answer "$host $ip ${facts[*]} $(gangway token 2>/dev/null)"
}

remote_make_token() {
    token=$(gangway token --create) && remote_answer "$token"
}

remote_openssl() {
    local said
    said=$(cd "$root/etcd" && umask 077 && openssl "$@" 2>&1) || { echo "$said" >&2 && return 1; }
}

remote_etcd_is_ours() {
    [[ -e $root/etcd/made-by-gangway-cluster ]]
}

remote_make_etcd_folder() {
    remote_etcd_is_ours || [[ ! -e $root/etcd ]] ||
        { echo "$root/etcd was not made by gangway-cluster: give another --data-dir" >&2 && return 1; }
    (umask 077 && mkdir -p "$root/etcd" && : >"$root/etcd/made-by-gangway-cluster")
}

remote_etcd_authority() {
    remote_make_etcd_folder || return
    [[ -s $root/etcd/ca.pem ]] ||
        remote_openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 36500 \
            -subj /CN=gangway-etcd -keyout ca-key.pem -out ca.pem || return
    remote_answer "$(base64 -w0 "$root/etcd/ca.pem") $(base64 -w0 "$root/etcd/ca-key.pem")"
}

# One certificate serves the member towards clients and peers, and the head towards every member.
remote_etcd_certify() {
    local ip=${1#[} folder=$root/etcd
    (umask 077 && base64 -d <<<"$2" >"$folder/ca.pem" && base64 -d <<<"$3" >"$folder/ca-key.pem") &&
        remote_openssl req -x509 -CA ca.pem -CAkey ca-key.pem -newkey ec -nodes -days 36500 \
            -pkeyopt ec_paramgen_curve:P-256 -subj /O=gangway -keyout key.pem -out cert.pem \
            -addext "subjectAltName=IP:${ip%]},IP:127.0.0.1" \
            -addext extendedKeyUsage=serverAuth,clientAuth -addext basicConstraints=CA:FALSE
}

remote_etcd_pid() {
    local pid
    pid=$(cat "$root/etcd/pid" 2>/dev/null) &&
        grep -qszxF -e "$root/etcd/data" "/proc/$pid/cmdline" && echo "$pid"
}

# A member that stops together with the others waits in vain to hand over, and may well be killed.
remote_etcd_stop() {
    local pid tries
    for ((tries = 0; tries < 100; tries++)); do
        pid=$(remote_etcd_pid) || return 0
        ((tries != 0)) || kill "$pid"
        ((tries != 20)) || kill -KILL "$pid"
        sleep 0.1
    done
    echo "etcd, process $pid, does not end" >&2
    return 1
}

# The members and the state count only at the first start. Without --pre-vote, a member that comes
# back after it was cut off makes the others elect again. An election begins after up to twice its
# timeout, and must fit into the 3 s of a takeover when etcd's leader goes with ours.
remote_etcd_launch() {
    local ip=$1 port=$2 members=$3 state=$4 folder=$root/etcd side flags=()
    for side in '' peer-; do
        flags+=("--${side}client-cert-auth" "--${side}trusted-ca-file" "$folder/ca.pem"
            "--${side}cert-file" "$folder/cert.pem" "--${side}key-file" "$folder/key.pem")
    done
    local clients=https://$ip:$port peers=https://$ip:$((port + 1))
    setsid etcd --name "$ip" --data-dir "$folder/data" --logger zap --log-level warn "${flags[@]}" \
        --listen-client-urls "$clients" --advertise-client-urls "$clients" \
        --listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers" \
        --initial-cluster "$members" --initial-cluster-state "$state" \
        --pre-vote --election-timeout 700 \
        --initial-cluster-token "gangway-$(cksum <"$folder/ca.pem" | tr -d ' ')" \
        </dev/null >>"$folder/etcd.log" 2>&1 &
    echo $! >"$folder/pid"
    while kill -0 $! 2>/dev/null && ! remote_etcd_pid >/dev/null; do
        sleep 0.01
    done
}

remote_etcd_start() {
    local ip=$1 port=$2 members=$3 state=$4
    remote_make_etcd_folder || return
    [[ $state != new ]] || { remote_etcd_stop && rm -rf "$root/etcd/data"; } || return
    if ! remote_etcd_pid >/dev/null; then
        remote_etcd_certify "$ip" "${@:5}" || return
        remote_etcd_launch "$ip" "$port" "$members" "$state"
    fi
    remote_answer started
}

# Prints the answer of the first of these URLs that has one.
remote_etcd_ask() {
    local url folder=$root/etcd
    for url in ${1//,/ }; do
        curl -qfsSg --noproxy '*' --max-time 3 --cacert "$folder/ca.pem" --cert "$folder/cert.pem" \
            --key "$folder/key.pem" --data "$3" "$url/v3/$2" && return
    done
    return 1
}

# Sets `listed` to "ID PEER-URL" for each member.
remote_etcd_list() {
    local rest member='"ID":"([0-9]+)"[^}]*"peerURLs":\["([^"]+)"'
    remote_persist remote_etcd_ask "$1" kv/range '{"key": "AA=="}' >/dev/null &&
        rest=$(remote_etcd_ask "$1" cluster/member/list '{}') || return
    rest=${rest//[[:space:]]/} listed=()
    while [[ $rest =~ $member ]]; do
        listed+=("${BASH_REMATCH[1]} ${BASH_REMATCH[2]}")
        rest=${rest#*"${BASH_REMATCH[0]}"}
    done
}

remote_etcd_change() {
    remote_persist remote_etcd_ask "$1" "cluster/member/$2" "$3" >/dev/null
}

# Makes a head without data, or one that is no member, a new member. That is the moment at which
# members that are not among `members` give way, unless that is empty.
remote_etcd_join() {
    local ip=$1 port=$2 members=$3 urls=$4 listed member all='' is_new=''
    local peers=https://$ip:$((port + 1)) own=https://$ip:$port
    remote_make_etcd_folder || return
    if ! remote_etcd_pid >/dev/null && [[ ! -e $root/etcd/data/member ]]; then
        is_new=yes
        remote_etcd_certify "$ip" "${@:5}" || return
    fi
    remote_etcd_list "$urls" || {
        echo "most of etcd's members do not answer: see $root/etcd/etcd.log on the heads" >&2
        return 1
    }
    if [[ $is_new || "${listed[*]} " != *" $peers "* ]]; then
        remote_etcd_stop && rm -rf "$root/etcd/data" || return
        for member in "${listed[@]}"; do
            if [[ $member == *" $peers" || ($members && $members, != *"=${member#* },"*) ]]; then
                remote_etcd_change "$urls" remove "{\"ID\": \"${member% *}\"}" || return
            else
                all+=${member% *}=${member#* },
            fi
        done
        remote_etcd_change "$urls" add "{\"peerURLs\": [\"$peers\"]}" || return
        remote_etcd_launch "$ip" "$port" "$all$ip=$peers" existing
    fi
    remote_etcd_list "$own" || {
        echo "etcd does not answer: $(tail -n 1 "$root/etcd/etcd.log")" >&2
        return 1
    }
    remote_answer joined
}

# One that is SUSPECT may only be finding a new leader.
remote_node_lives() {
    local view live='"state": *"(ALIVE|DRAINING|SUSPECT)"'
    view=$(gangway node show "$name" --json 2>/dev/null) && [[ $view =~ $live ]]
}

# Without `urls`, the flags name an etcd. A head with other URLs than `expected` is restarted.
remote_one_head_up() {
    local host=$1 urls=$2 expected=$3 flags=("${@:4}") folder=$root/etcd outcome="already running"
    [[ -z $urls ]] || flags+=(--etcd "$urls" --etcd-ca "$folder/ca.pem"
        --etcd-cert "$folder/cert.pem" --etcd-key "$folder/key.pem")
    export GANGWAY_TOKEN=$token
    if ! remote_coordinator_listens "$host" || ! remote_uses_etcd "$expected" ||
        { [[ " $* " != *" --no-agent "* ]] && ! remote_node_lives; }; then
        gangway stop --coordinator-only >/dev/null &&
            gangway start --head --forget-settings "${flags[@]}" >/dev/null || return
        outcome=started
    fi
    remote_answer "$host:$(remote_coordinator_port) $outcome"
}

remote_is_one_of_several() {
    [[ " $* " != *" --etcd"[\ =]* ]] && remote_uses_etcd && remote_coordinator_listens "$address"
}

remote_retire() {
    ! remote_uses_etcd || gangway stop --coordinator-only >/dev/null || return
    remote_answer "is no head"
}

remote_leave_etcd() {
    remote_persist gangway restart --coordinator-only --no-etcd >/dev/null && remote_answer alone
}

remote_drop_etcd() {
    ! remote_etcd_is_ours || { remote_etcd_stop && rm -rf "$root/etcd"; } || return
    remote_answer "has no etcd"
}

# Here. Head i is dialled as head_hosts[i]; one that has failed is left out of the later steps.

head_hosts=() head_ips=() has_member=() with_store=() head_addresses=() head_failures=() authority=()
etcd_urls='' etcd_members='' etcd_state=existing founder=''

# Runs WORK for the given heads at once, and then TAKE with each one's index and reply.
on_heads() {
    local work=$1 take=$2 i result reply
    while read -r i result reply; do
        if [[ $result == ok ]]; then
            "$take" "$i" "$reply"
        else
            head_failures[i]="  $(title "$i"): $reply"
        fi
    done < <(
        for i in "${@:3}"; do
            [[ -n ${head_failures[i]-} ]] || work_and_report "$work" "$i" &
        done
        wait
    )
}

report_head_failures() {
    ((${#head_failures[@]} == 0)) ||
        printf '%s\n' "${#head_failures[@]} of $head_count heads failed$1:" "${head_failures[@]}" >&2
    ((${#head_failures[@]} == 0))
}

survey() {
    call "$1" survey "${stated_hosts[$1]}" "$runs_etcd"
}

take_survey() {
    local i=$1 uses_etcd has_store member saved_token
    read -r "head_hosts[i]" "head_ips[i]" uses_etcd has_store member saved_token <<<"$2"
    [[ $member == 0 ]] || has_member[i]=1
    [[ $has_store == 0 ]] || with_store+=("$i")
    [[ $uses_etcd == 0 ]] || shared_token=${saved_token:-$shared_token}
    if [[ $uses_etcd == 0 && $has_store != 0 ]]; then
        founder=0
        ((i == 0)) || head_failures[i]="  $(title "$i"): it has the store of a cluster with one head.\
 Put its line first, or move its folder 'coordinator' away"
    fi
    ((i != 0)) || token=$saved_token
}

etcd_start() {
    call "$1" etcd_start "${head_ips[$1]}" "$etcd_port" "$etcd_members" "$etcd_state" \
        "${authority[@]}"
}

# While a head is out of reach, it is not known which members are strangers.
etcd_join() {
    local members=$etcd_members
    ((${#head_ips[@]} == head_count)) || members=
    call "$1" etcd_join "${head_ips[$1]}" "$etcd_port" "$members" "$etcd_urls" "${authority[@]}"
}

etcd_up() {
    local i ip starters=("${!has_member[@]}")
    for ip in "${head_ips[@]}"; do
        etcd_urls+=${etcd_urls:+,}https://$ip:$etcd_port
        etcd_members+=${etcd_members:+,}$ip=https://$ip:$((etcd_port + 1))
    done
    if ((${#starters[@]} == 0)); then
        report_head_failures ", and a new etcd needs them all" || exit 1
        starters=("${!head_ips[@]}") etcd_state=new
    fi
    call "${starters[0]}" etcd_authority || give_up "${starters[0]}" "has no certificate for etcd"
    read -r -a authority <<<"$reply"
    on_heads etcd_start true "${starters[@]}"
    for i in "${!head_ips[@]}"; do
        on_heads etcd_join true "$i"
    done
}

one_head_up() {
    local expected=$etcd_urls
    ((${#head_ips[@]} == head_count)) || expected=
    [[ $etcd_state != new ]] || expected=none # their certificates may be new too
    read_flags_of "$1"
    [[ $1 != "$founder" ]] || words+=(--etcd-begin)
    call "$1" one_head_up "${head_hosts[$1]}" "$etcd_urls" "$expected" "${words[@]}"
}

take_head() {
    head_addresses[$1]=${2%% *}
    echo "[${#head_addresses[@]}/${#hosts[@]}] $(title "$1"): ${2#* }, as a head at ${2%% *}"
}

# Sets `address` and `token`. Heads that have a store start first, since the others wait for them. A
# new cluster is begun only when all heads are known to have none.
heads_up() {
    local i heads shared_token=
    mapfile -t heads < <(seq 0 $((head_count - 1)))
    on_heads survey take_survey "${heads[@]}"
    [[ -n $shared_token ]] && ((${#with_store[@]} + ${#head_failures[@]} > 0)) || founder=0
    [[ -z $founder ]] || report_head_failures ", so nothing was started" || exit 1
    token=${shared_token:-$token}
    if [[ -z $token ]]; then
        call 0 make_token || give_up 0 "has no token"
        token=$reply
    fi
    [[ -z $runs_etcd ]] || etcd_up
    if [[ -n $founder ]]; then
        on_heads one_head_up take_head 0
        report_head_failures ", so no other was started" || exit 1
        unset 'heads[0]'
    elif ((${#with_store[@]} > 0)); then
        on_heads one_head_up take_head "${with_store[@]}"
        ((${#head_addresses[@]} > 0)) || report_head_failures ", so no other was started" || exit 1
        for i in "${with_store[@]}"; do
            unset 'heads[i]'
        done
    fi
    on_heads one_head_up take_head "${heads[@]}"
    ((${#head_addresses[@]} > 0)) || report_head_failures ", so no node was started" || exit 1
    address=$(IFS=, && echo "${head_addresses[*]}")
}

retire() {
    call "$1" retire
}

drop_etcd() {
    call "$1" drop_etcd
}

# For a file with one head, whose coordinator is running as one of several.
become_one_head() {
    echo "The file has one head, so the others retire:"
    on_hosts retire 1
    call 0 leave_etcd || give_up 0 "cannot become the only one"
    echo "$(title 0) is the only head, so etcd is removed:"
    on_hosts drop_etcd 0
}
