#!/usr/bin/env bash
# Puts Unbound's source tarball at the path given: from UNBOUND_TARBALL, Debian or NLnet Labs.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

VERSION=1.26.3
SHA256=9a5d920d9bfbfda561a9e14fad286f3d76906d037c5a152c75c895539da5df04
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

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
    # shellcheck disable=SC2016  # apt expands this, not the shell
    known=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 debian-security) || true
    echo "${known:-https://security.debian.org/debian-security}"
}

download_from_debian() {
    local private=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
        -o "APT::Sandbox::User=$(id -un)")
    command -v apt-get >/dev/null || return 1
    rm -rf "$work"
    mkdir -p "$work/lists/partial" "$work/cache"
    echo "deb-src [signed-by=$KEYRING] $(security_archive) trixie-security main" >"$work/sources.list"
    (cd "$work" && apt-get -qq "${private[@]}" update &&
        apt-get -qq "${private[@]}" source --download-only unbound) >&2
}

mkdir -p "$(dirname "$target")"

if [[ -n ${UNBOUND_TARBALL:-} ]]; then
    [[ -f $UNBOUND_TARBALL ]] || die "UNBOUND_TARBALL: $UNBOUND_TARBALL is not a file"
    is_pinned "$UNBOUND_TARBALL" ||
        die "UNBOUND_TARBALL: $UNBOUND_TARBALL is not Unbound $VERSION (expected sha256 $SHA256)"
    accept "$UNBOUND_TARBALL"
fi

say "Downloading Unbound $VERSION"
if download_from_debian; then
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
