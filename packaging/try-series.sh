#!/usr/bin/env bash
# try-series.sh TARBALL: applies every patch to a scratch copy, and names each hunk that fails.
# Exits with 0 if all apply, 1 if some do not, and 2 for a wrong call.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

export LC_ALL=C
tarball=${1:-}

wrong_call() {
    say "error: $*"
    exit 2
}

# Turns patch's messages into one line for each failure, with the hunk's own heading.
name_failures() {
    awk -v name="${1##*/}" '
        NR == FNR {
            if (/^\+\+\+ /) { file = substr($2, 3); files[++count] = file; number = 0 }
            if (/^@@ /) heading[file, ++number] = $0
            next
        }
        /^patching file / { file = files[++seen] }
        /^can.t find file to patch/ { print name ": " files[++seen] ": no such file" }
        /^Hunk #[0-9]+ FAILED/ {
            number = substr($2, 2)
            print name ": " file ": hunk " number " fails: " heading[file, number]
        }
        /^patch: / { print name ": " $0 }
    ' "$1" -
}

[[ -n $tarball ]] || wrong_call "name a tarball, as in: make try-series ON=unbound-1.27.0.tar.gz"
[[ -f $tarball ]] || wrong_call "$tarball: no such file"
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
tar -x --force-local -f "$tarball" -C "$tree" --strip-components=1 --no-same-owner 2>/dev/null ||
    wrong_call "$tarball: not a whole tar archive"
[[ -f $tree/daemon/unbound.c ]] || wrong_call "$tarball: not Unbound's source; it lacks daemon/unbound.c"

failed=0
while read -r name _; do
    [[ -n $name && $name != '#'* ]] || continue
    patch=$ROOT/patches/$name
    if messages=$(patch -d "$tree" -p1 --fuzz=0 --force --input="$patch" 2>&1); then
        echo "$name: applies"
    else
        name_failures "$patch" <<<"$messages"
        failed=1
    fi
done <"$ROOT/patches/series"
exit "$failed"
