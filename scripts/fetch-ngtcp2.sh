#!/usr/bin/env bash
# Puts ngtcp2's source tarball at the path given: from NGTCP2_TARBALL, Debian or its makers.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/debian-source.sh
. "$ROOT/scripts/debian-source.sh"

VERSION=1.22.1
SHA256=dfd2c68bd64b89847c611425b9487105c46e8447b5c21e6aeb00642c8fbe2ca8

target=$1
work=$BUILD/download/ngtcp2

accept() {
    mkdir -p "$(dirname "$target")"
    cp "$1" "$target.part"
    mv "$target.part" "$target"
    rm -rf "$work"
    exit 0
}

accept_pinned() {
    [[ $(sha256sum <"$1") == "$SHA256 "* ]] ||
        die "${NGTCP2_TARBALL:+NGTCP2_TARBALL: }$1 is not ngtcp2 $VERSION (expected sha256 $SHA256)"
    accept "$1"
}

if [[ -n ${NGTCP2_TARBALL:-} ]]; then
    [[ -f $NGTCP2_TARBALL ]] || die "NGTCP2_TARBALL: $NGTCP2_TARBALL is not a file"
    accept_pinned "$NGTCP2_TARBALL"
fi

say "Downloading ngtcp2 $VERSION"
download_source "$work" "$(known_archive '/debian/?$')" trixie-backports ngtcp2 || true
file=$work/ngtcp2_$VERSION.orig.tar.xz
[[ ! -f $file ]] || accept_pinned "$file"

mkdir -p "$work"
file=$work/upstream.tar.xz
if curl -fsSL --connect-timeout 20 -o "$file" \
    "https://github.com/ngtcp2/ngtcp2/releases/download/v$VERSION/ngtcp2-$VERSION.tar.xz"; then
    accept_pinned "$file"
fi

# Debian keeps only its newest. Releases with the same first number have the same interface.
for file in "$work/ngtcp2_${VERSION%%.*}".*.orig.tar.xz; do
    offered=${file##*/ngtcp2_}
    offered=${offered%.orig.tar.xz}
    if [[ -f $file ]] && dpkg --compare-versions "$offered" gt "$VERSION"; then
        say "notice: Debian has replaced ngtcp2 $VERSION with $offered; using that, on apt's signature"
        accept "$file"
    fi
done
die "cannot download ngtcp2 $VERSION; fetch its .tar.xz yourself and set NGTCP2_TARBALL"
