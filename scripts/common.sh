# shellcheck shell=bash
# shellcheck disable=SC2034  # the scripts that source this file use the variables
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$ROOT/build

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

# logged LOG COMMAND...: keeps a long command's output in LOG, and shows its end on failure.
logged() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    die "'$*' failed; the whole output is in $log"
}

# Runs quilt on our series, with fixed flags so that a refresh gives quiet diffs.
unbound_quilt() {
    QUILT_PATCHES=$ROOT/patches QUILT_DIFF_OPTS=-p \
        QUILT_REFRESH_ARGS="-p ab --no-timestamps --no-index --sort" quilt --quiltrc - "$@"
}
