#!/usr/bin/env bash
# Puts Unbound's source tarball at the path given: from UNBOUND_TARBALL, Debian or NLnet Labs.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"
# shellcheck source=scripts/debian-source.sh
. "$ROOT/scripts/debian-source.sh"

VERSION=1.26.3
SHA256=9a5d920d9bfbfda561a9e14fad286f3d76906d037c5a152c75c895539da5df04

target=$1
work=$BUILD/download/apt

is_pinned() { [[ $(sha256sum <"$1") == "$SHA256 "* ]]; }

accept() {
    cp "$1" "$target.part"
    mv "$target.part" "$target"
    exit 0
}

security_archive() {
    local known
    known=$(known_archive debian-security)
    echo "${known:-https://security.debian.org/debian-security}"
}

mkdir -p "$(dirname "$target")"

if [[ -n ${UNBOUND_TARBALL:-} ]]; then
    [[ -f $UNBOUND_TARBALL ]] || die "UNBOUND_TARBALL: $UNBOUND_TARBALL is not a file"
    is_pinned "$UNBOUND_TARBALL" ||
        die "UNBOUND_TARBALL: $UNBOUND_TARBALL is not Unbound $VERSION (expected sha256 $SHA256)"
    accept "$UNBOUND_TARBALL"
fi

say "Downloading Unbound $VERSION"
if download_source "$work" "$(security_archive)" trixie-security unbound; then
    for file in "$work/unbound_${VERSION%.*}".*.orig.tar.gz; do
        [[ -f $file ]] || continue
        offered=${file##*/unbound_}
        offered=${offered%.orig.tar.gz}
        if [[ $offered == "$VERSION" ]]; then
            is_pinned "$file" || die "$file does not have the pinned sha256 $SHA256"
            accept "$file"
        elif dpkg --compare-versions "$offered" gt "$VERSION"; then
            say "notice: Debian has replaced Unbound $VERSION with $offered; using that, on apt's signature"
            accept "$file"
        fi
    done
fi

file=$BUILD/download/nlnetlabs.tar.gz
curl -fsSL --connect-timeout 20 -o "$file" "https://nlnetlabs.nl/downloads/unbound/unbound-$VERSION.tar.gz" ||
    die "cannot download Unbound $VERSION; fetch its tarball yourself and set UNBOUND_TARBALL"
is_pinned "$file" || die "$file does not have the pinned sha256 $SHA256"
accept "$file"
