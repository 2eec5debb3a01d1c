#!/usr/bin/env bash
# Checks all our own code, or with --format formats it. --changed checks only the files that differ
# from where this branch left LINT_BASE: by default its upstream, or else main.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$ROOT"
venv=$BUILD/venv/bin
ours=(plugin bench analysis tests scripts packaging .ci)

all_files() { find "${ours[@]}" -type f | sort; }

branch_point() {
    if [[ -n ${LINT_BASE:-} ]]; then
        git merge-base HEAD "$LINT_BASE" || die "LINT_BASE: $LINT_BASE is not a commit of this history"
    else
        { git merge-base HEAD '@{upstream}' || git merge-base HEAD main || git rev-parse HEAD; } 2>/dev/null
    fi
}

# A header is tidied through the files that include it.
with_includers() {
    local file
    while read -r file; do
        echo "$file"
        [[ $file != *.h ]] || grep -rlF --include='*.c' -e "\"${file#*/}\"" -e "\"${file##*/}\"" "${ours[@]}" || true
    done | sort -u
}

changed_files() {
    local base
    if [[ ! -e .git ]] || ! git rev-parse -q --verify HEAD >/dev/null; then
        say "notice: no git history tells what has changed, so C sources are left to 'make lint'"
        all_files | grep -v '\.c$'
        return
    fi
    base=$(branch_point) || exit
    {
        git diff --name-only --diff-filter=d "$base" -- "${ours[@]}"
        git ls-files --others --exclude-standard -- "${ours[@]}"
    } | with_includers
}

# on_files PATTERN ARGUMENT...: gives the chosen files that match to xargs, if there are any.
on_files() {
    { grep -E "$1" <<<"$files" || true; } | xargs -r -d '\n' "${@:2}"
}

# tidy PATTERN FLAG...
tidy() {
    on_files "$1" -P "$(nproc)" -I{} clang-tidy --quiet {} -- -std=gnu11 -D_GNU_SOURCE= -Iplugin "${@:2}" 2>&1 |
        { grep -v 'warnings\? generated\.$' || true; }
}

if [[ ${1:-} == --changed ]]; then files=$(changed_files); else files=$(all_files); fi

if [[ ${1:-} == --format ]]; then
    on_files '\.[ch]$' clang-format -i
    "$venv/ruff" check -q --fix-only
    exec "$venv/ruff" format -q
fi

# These look at all the Python each time: ruff is instant, and mypy keeps a cache.
"$venv/ruff" check -q
"$venv/ruff" format -q --check
"$venv/mypy"
on_files '\.sh$|^\.ci/run$' shellcheck -x
on_files '\.[ch]$' clang-format --dry-run -Werror
tidy '\.c$' -Itests -isystem build/obj/adtls -isystem build/src/adtls
# What only a build on AWS-LC compiles. `make lint` brings its headers.
if [[ -d build/libngtcp2/include ]]; then
    tidy 'aws_lc\.c$' -isystem build/libaws-lc/include -isystem build/libngtcp2/include
fi
if [[ -f build/obj/aws-lc/config.h ]]; then
    tidy '^plugin/unbound/(quic/|adapter/quic_).*\.c$' -isystem build/obj/aws-lc -isystem build/src/adtls \
        -isystem build/libaws-lc/include -isystem build/libngtcp2/include
fi
say "lint: clean"
