#!/usr/bin/env bash
# Checks `adtls-bench compare` against known answers: a build against itself, and against the
# same build made 20% slower. Fails past 1 false alarm in 20, or below 9 catches in 10.
#
# usage: calibrate.sh UNBOUND [SAME [SLOWED [COMPARE-FLAG...]]]
set -euo pipefail

here=$(dirname "$(realpath "$0")")
unbound=$(realpath "${1:?usage: calibrate.sh UNBOUND [SAME [SLOWED [COMPARE-FLAG...]]]}")
same=${2:-20}
slowed=${3:-10}
flags=("${@:4}")
((${#flags[@]})) || flags=(--cases dot-pipelined)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${CC:-cc}" -O2 -D_GNU_SOURCE -shared -fPIC -o "$work/slowdown.so" "$here/slowdown.c" -ldl
printf '#!/usr/bin/env bash\nLD_PRELOAD=%q exec %q "$@"\n' "$work/slowdown.so" "$unbound" \
    >"$work/slowed"
chmod +x "$work/slowed"

# Compares the build with $2, $1 times, and leaves the number of regressions in `alarms`.
count_alarms() {
    local trial status
    alarms=0
    for ((trial = 0; trial < $1; trial++)); do
        status=0
        "$here/../../build/venv/bin/adtls-bench" compare "$unbound" "$2" --out "$work/results" \
            "${flags[@]}" >"$work/verdict" 2>"$work/log" || status=$?
        ((status <= 1)) || { cat "$work/log" >&2 && exit 2; }
        alarms=$((alarms + status))
        grep -E 'CPU per answer \(|REGRESSION' "$work/verdict" | tr -s ' '
    done
}

count_alarms "$same" "$unbound"
false_alarms=$alarms
count_alarms "$slowed" "$work/slowed"
echo "False alarms: $false_alarms of $same. Slowdowns caught: $alarms of $slowed."
((false_alarms * 20 <= same && alarms * 10 >= slowed * 9))
