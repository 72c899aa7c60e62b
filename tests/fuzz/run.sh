#!/usr/bin/env bash
# Builds the libFuzzer targets with clang, AddressSanitizer and UBSan, and runs them two at a time.
#
#   tests/fuzz/run.sh                       a fixed number of seeded runs of each, as in CI
#   tests/fuzz/run.sh SECONDS [TARGET...]   that long each, going on from what earlier runs found
#
# The targets are coordinator, agent, store and parsers. An input that fails is kept and named; to
# replay it, give it to the target as its argument.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly folder=$PWD/build-tests/fuzz
readonly seconds=${1:-}
if [[ ! $seconds =~ ^([1-9][0-9]*)?$ ]]; then
    echo "usage: $0 [SECONDS [TARGET...]]" >&2
    exit 2
fi
targets=("${@:2}")
((${#targets[@]})) || targets=(coordinator agent store parsers)

deploy/install-deps.sh check clang libclang-rt-dev ninja-build pkg-config
cmake -S . -B "$folder" -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
    -DCMAKE_C_FLAGS='-O1 -gline-tables-only' -DGANGWAY_TESTS=ON -DGANGWAY_SANITIZE=ON \
    -DGANGWAY_FUZZ=ON >/dev/null
cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]/#/fuzz-}" -- --quiet

# The first letter of each chooses the parser.
seed_parsers() {
    local number=0 seed
    for seed in 'ahead-1.lab:6479' 'a[::1]:80' 'n1h30m' 'n1.5GiB' 'n0-15,20' 'lrack=!in(a,b)' \
        'n2-12:30:00' 'n90 minutes' 'l{"a": "b"}' "r[{'CPU': True}]" \
        'tAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=.AAAA.AAAA' \
        'E{"header": {"revision": "2"}, "succeeded": true, "message": "a", "responses": [
           {"response_range": {"kvs": [{"key": "Z2FuZ3dheS9h", "value": "AAE="}]}}]}' \
        'B\x81\xa7changes\x91\x83\xa3key\x01\xa5bytes\xc4\x01a\xa5filed\x82\xa4name\xa1a\xa6ending\x01' \
        'u\x01\0\0\0\0\0\0\0\xff\xff\0\0\0\0\0\0ID-OF-16-LETTERSjob\0user\0team\0GPU\0\x10\x27\0\0\0\0\0\0' \
        'pcmd=put kvsname=a key=k value=x y' 'kRssShmem: 1 kB\nShmem:  120 kB' \
        'Vt%\x83\xa4term\x05\xa6leader\xa1b\xa3end\x82\xa4term\x05\xa6offset\xcd\x01\x01c\x16\x83\xa4term\x05\xa4last\xc3\xa5bytes\xc4\x01xa\x00a\x00a\x00a\x00a\x00a\x00a\x00s\x00' \
        'Vm\x11\x81\xa8position\x81\xa4term\x05a\x00a\x00a\x00s\x00s\x00' \
        'la=b,c=d' 'lstrict-pack' 'r8:CPU=4,GPU=0.5,memory=4G' 'r[{"cpu": 1, "memory": "2G"}]' \
        'f\xef\xbb\xbf[{"GPU": 1},\r\n {"CPU": 0.5}]' 'ologs/%j.%a.%r%%' 'v1,GPU-aa,0' \
        'f{"bundles": [{"CPU": 1}], "strategy": "SPREAD", "name": "a", "priority": 1,
           "bundle_label_selector": [{"rack": "in(a,b)"}]}' \
        'j{"name": "a", "gpus": 0.5, "env": {"A": 1}, "bundle_index": [1, "2-3"], "command": ["a"]}' \
        'j{"Detach": true, "roles": [{"name": "a", "ranks": 2, "resources": {"x": 1}, "command": ["a"]},
           {"name": "b", "service": true, "selector": ["a=b"], "memory": "1G", "command": ["b", 1]}]}' \
        'c1 2 0:3 / /c rw - cgroup2 none rw|0::/a|50000 100000|4096' \
        'c1 2 0:3 /d /c rw - cgroup none rw,cpu|2:cpu:/d|||150000|100000' \
        'm\x93\x02\xc4\x100123456789abcdef\x81\xabclient_poll\x81\xa5calls\x91\x81\xa9operation\x81\xa8job_list\x81\xa3new\x01' \
        'm\x93\x02\xc4\x100123456789abcdef\x81\xa4join\x81\xa4spec\x81\xa4name\xa2n1'; do
        number=$((number + 1))
        printf '%b' "$seed" >"corpus/seed-$number"
    done
}

# Any bytes are a story for the other targets, and long random ones are a good start.
seed_stories() {
    local number story byte
    RANDOM=1
    for number in {1..100}; do
        story=
        for _ in {1..200}; do
            printf -v byte '\\x%02x' $((RANDOM % 256))
            story+=$byte
        done
        printf '%b' "$story" >"corpus/seed-$number"
    done
}

fuzz() {
    local target=$1 work=$folder/runs/$1 options=(-max_total_time="$seconds")
    if [[ ! $seconds ]]; then
        work=$folder/seeded/$target
        rm -rf "$work"
        # What is compared includes addresses, which differ from run to run.
        options=(-seed=1 -reload=0 -use_cmp=0 -use_memmem=0 -runs=300)
        [[ $target != parsers ]] || options+=(-runs=20000)
    fi
    mkdir -p "$work/corpus"
    cd "$work"
    if [[ $target == parsers ]]; then
        seed_parsers
    else
        seed_stories
        options+=(-max_len=400 -len_control=0 -entropic=0)
    fi
    if [[ ! $seconds ]]; then
        # It would read a folder in the file system's order, which differs between machines.
        mv corpus seeds
        mkdir corpus
        options+=(-seed_inputs="$(LC_ALL=C && set -- seeds/* && IFS=, && echo "$*")")
    fi
    # A replay shows where memory was allocated; here that would only slow the search.
    export ASAN_OPTIONS=malloc_context_size=2:quarantine_size_mb=32 UBSAN_OPTIONS=print_stacktrace=1
    if "$folder/tests/fuzz-$target" "${options[@]}" -timeout=600 -artifact_prefix="$work/" corpus \
        >log 2>&1; then
        echo "$target: $(tail -n 1 log)"
    else
        tail -n 60 log
        echo "$target: failed; the whole log is $work/log"
        return 1
    fi
}

failed=0
for ((first = 0; first < ${#targets[@]}; first += 2)); do
    running=()
    for target in "${targets[@]:first:2}"; do
        fuzz "$target" &
        running+=($!)
    done
    for process in "${running[@]}"; do
        wait "$process" || failed=1
    done
done
exit "$failed"
