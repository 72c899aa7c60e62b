#!/usr/bin/env bash
# Checks the format of all code, tests too, and runs the linters on it. ruff is taken from the PATH,
# or else installed from conda-forge with micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly folder=build-tests/lint

deploy/install-deps.sh check clang-format clang-tidy git libmpich-dev mypy pkg-config shellcheck
PATH=$PATH:$PWD/$folder/tools/bin
if ! command -v ruff >/dev/null; then
    command -v micromamba >/dev/null || {
        echo "lint: ruff is missing. Install it, or install micromamba and run this again." >&2
        exit 1
    }
    micromamba create --quiet --yes --prefix "$PWD/$folder/tools" --channel conda-forge 'ruff=0.16'
fi
cmake -S . -B "$folder/build" -DGANGWAY_TESTS=ON >/dev/null

failed=0

# Runs a command on the repository's files that match any of the patterns before the "--".
check() {
    local patterns=()
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    shift
    echo "== $*"
    git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
        xargs --null --no-run-if-empty "$@" || failed=1
}

check '*.[ch]' -- clang-format --dry-run --Werror
check '*.sh' .ci/run 'deploy/debian/p*' -- shellcheck
check '*.py' -- ruff format --check
check '*.py' -- ruff check
check 'agent/*.py' 'client/python/*.py' -- /usr/bin/mypy --strict
# With its default of 225,000 nodes for each function, the analyzer takes ten minutes.
flags=(-fno-caret-diagnostics -Xclang -analyzer-config -Xclang "max-nodes=${ANALYZER_NODES:-30000}"
    -isystem "$(pkg-config --variable includedir mpich)")
check '*.c' -- -n 4 -P "$(nproc)" clang-tidy --quiet -p "$folder/build" "${flags[@]/#/--extra-arg=}"
exit "$failed"
