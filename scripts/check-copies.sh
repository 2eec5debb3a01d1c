#!/usr/bin/env bash
# check-copies.sh TREE: fails if a function that the plugin imitates has changed in that unpatched
# Unbound. patches/copied-functions.txt lists them.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

list=patches/copied-functions.txt
changed=0
line=0
while read -r file function expected copy; do
    line=$((line + 1))
    [[ -n $file && $file != '#'* ]] || continue
    # A definition starts in the first column, and its first line is no declaration's last.
    found=$(sed -nE "/^([a-z].*[ *])?$function\([^;]*\$/,/^}/p" "$1/$file" | sha256sum | cut -c1-16)
    [[ $found != "$expected" ]] || continue
    say "$list:$line: Unbound's $function in $file has changed. Bring $copy into line, then list $found"
    changed=1
done <"$ROOT/$list"
((changed == 0)) || die 'the plugin imitates code that has changed'
