#!/usr/bin/env bash
# Checks all our own code, or with --format formats it.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$ROOT"
venv=$BUILD/venv/bin
ours=(plugin bench tests scripts .ci)
[[ ! -d packaging ]] || ours+=(packaging)
mapfile -t c_files < <(find "${ours[@]}" -name '*.[ch]' | sort)
mapfile -t scripts < <(find "${ours[@]}" -name '*.sh' -o -path .ci/run | sort)

if [[ ${1:-} == --format ]]; then
    clang-format -i "${c_files[@]}"
    "$venv/ruff" check -q --fix-only
    exec "$venv/ruff" format -q
fi

"$venv/ruff" check -q
"$venv/ruff" format -q --check
"$venv/mypy"
shellcheck -x "${scripts[@]}"
clang-format --dry-run -Werror "${c_files[@]}"
printf '%s\n' "${c_files[@]}" | grep '\.c$' |
    xargs -P "$(nproc)" -I{} clang-tidy --quiet {} -- -std=gnu11 -D_GNU_SOURCE= -Iplugin -Itests \
        -isystem build/obj/adtls -isystem build/src/adtls 2>&1 |
    { grep -v 'warnings\? generated\.$' || true; }
say "lint: clean"
