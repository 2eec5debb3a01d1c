#!/usr/bin/env bash
# run.sh NAME FLAG...: runs build/fuzz/fuzz_NAME from fresh seeds, with these libFuzzer flags.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

name=$1
shift
corpus=$BUILD/fuzz/corpus/$name
log=$BUILD/fuzz/$name.log
rm -rf "$corpus"
mkdir -p "$corpus"

# A failing input is kept as build/fuzz/NAME-crash-…; the fuzzer takes it as its argument.
export ADTLS_FUZZ_SEEDS=$corpus OPENSSL_CONF=/dev/null UBSAN_OPTIONS=print_stacktrace=1
logged "$log" "$BUILD/fuzz/fuzz_$name" -timeout=60 -reload=0 \
    -artifact_prefix="$BUILD/fuzz/$name-" "$@" "$corpus"
awk -v name="$name" '$2 == "DONE" { edges = $4 } /^Done/ { runs = $2; seconds = $5 }
    END { printf "fuzz %s: %d runs in %d s, %d edges, no failure\n", name, runs, seconds, edges }' "$log"
