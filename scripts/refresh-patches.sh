#!/usr/bin/env bash
# Writes edits made in the patched tree back to patches/. A file's edits go to the last patch
# that holds the file; to choose another, `quilt pop` to it first and edit there.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

cd "$BUILD/src/adtls"
mapfile -t applied < <(unbound_quilt applied)
saved=$(mktemp -d)
trap 'rm -rf "$saved"' EXIT

# Save every patch's edits before any file is restored: a pop would lose them.
for patch in "${applied[@]}"; do unbound_quilt refresh -f "$patch" >/dev/null; done
# Popping and pushing renumbers the hunks; the copy puts the files' times back.
unbound_quilt files -a | sort -u | xargs cp -p --parents -t "$saved"
unbound_quilt pop -a -f -q >/dev/null
while unbound_quilt next >/dev/null 2>&1; do
    unbound_quilt push -q --fuzz=0 >/dev/null
    unbound_quilt refresh
done
(cd "$saved" && find . -type f) | while read -r file; do
    if cmp -s "$saved/$file" "$file"; then touch -r "$saved/$file" "$file"; fi
done
