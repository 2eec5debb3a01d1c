#!/usr/bin/env bash
# unpack-unbound.sh TARBALL DIR [--patched]: makes DIR a source tree of Unbound.
# Files that stay the same keep their time, so a changed patch rebuilds only what it touches.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tarball=$1
tree=$(realpath -m "$2")
fresh=$tree.fresh

rm -rf "$fresh"
mkdir -p "$fresh" "$tree"
tar -xf "$tarball" -C "$fresh" --strip-components=1 --no-same-owner
# Generated from the patched grammar in the object directory instead.
rm -f "$fresh"/util/{configlexer.c,configparser.c,configparser.h}

if [[ ${3:-} == --patched ]]; then
    for patch in "$ROOT"/patches/*.patch; do
        grep -qxF "${patch##*/}" "$ROOT/patches/series" || die "$patch is missing from patches/series"
    done
    "$ROOT/scripts/check-copies.sh" "$fresh"
    (cd "$fresh" && logged "$tree.log" unbound_quilt push -a --fuzz=0)
    ln -s "$ROOT/plugin" "$fresh/adtls"
fi

rsync --recursive --links --perms --checksum --delete "$fresh/" "$tree/"
rm -rf "$fresh"
