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

# show_progress LOG: until its input ends, tells how far the command that writes LOG has come.
# If it will write STEPS lines that match STEP_MARK, as a share. A terminal gets one line, redrawn.
show_progress() {
    local start=$SECONDS period=${PROGRESS_SECONDS:-10} form='%s\n' line=
    if [[ -t 2 ]]; then period=1 form='\r%s\033[K'; fi
    while read -r -t "$period" _ || (($? > 128)); do
        line="  $(basename "$1" .log): $((SECONDS - start)) s, "
        if ((${STEPS:-0})); then
            line+="$(grep -c -e "$STEP_MARK" "$1" || true) of $STEPS files"
        else
            line+="$(wc -l <"$1") lines of output"
        fi
        # shellcheck disable=SC2059  # the form is ours
        printf "$form" "$line" >&2
    done
    if [[ -t 2 && -n $line ]]; then printf '\r\033[K' >&2; fi
}

# logged LOG COMMAND...: keeps a long command's output in LOG, and shows its end on failure.
logged() {
    local log=$1
    shift
    # The subshell holds the pipe open until the command ends.
    ("$@" >"$log" 2>&1 || exit) | show_progress "$log" && return
    tail -n 40 "$log" >&2
    die "'$*' failed; the whole output is in $log"
}

# Runs quilt on our series, with fixed flags so that a refresh gives quiet diffs.
unbound_quilt() {
    QUILT_PATCHES=$ROOT/patches QUILT_DIFF_OPTS=-p \
        QUILT_REFRESH_ARGS="-p ab --no-timestamps --no-index --sort" quilt --quiltrc - "$@"
}
