#!/usr/bin/env bash
# Puts AWS-LC's source at the path given: from AWSLC_TARBALL, or else with cargo. AWS publishes the
# whole library, with its generated files, in the crate aws-lc-sys. No Rust is compiled.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

CRATE=aws-lc-sys
VERSION=0.48.0 # AWS-LC 5.16.0
SHA256=82ec955e13eec806cd038e664fd67b891ed5df90d973b525ce6b61464f0e2563

target=$1
work=$BUILD/download/cargo

# Installing Debian's cargo would bring a Rust compiler, so it is unpacked for this one download.
borrow_cargo() {
    local tree=$work/tree archive
    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
        -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
    mkdir -p "$work"/{lists,cache/archives}/partial
    "${apt[@]}" update || say "notice: apt-get update failed; trying the lists that it got"
    "${apt[@]}" -y --download-only --no-install-recommends install cargo ||
        die "cannot get cargo; fetch $CRATE's .crate file yourself and set AWSLC_TARBALL"
    for archive in "$work"/cache/archives/*.deb; do dpkg-deb -x "$archive" "$tree"; done
    PATH=$tree/usr/bin:$PATH
    LD_LIBRARY_PATH=$(printf '%s:' "$tree"/{,usr/}lib/*-linux-*)$tree/usr/lib
    export LD_LIBRARY_PATH
}

# `cargo install` is the one command with which any cargo downloads a crate without its
# dependencies. It then fails, as this crate has no program. Before 1.68, the small index was a preview.
download() {
    say "Downloading $CRATE $VERSION"
    local settings=${CARGO_HOME:-$HOME/.cargo}/config.toml
    rm -rf "$work"
    mkdir -p "$work"
    command -v cargo >/dev/null || borrow_cargo
    # It may name a mirror.
    [[ ! -f $settings ]] || ln -s "$settings" "$work/"
    CARGO_HOME=$work RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true \
        CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse \
        cargo install --version "=$VERSION" "$CRATE" >"$work/log" 2>&1 || true
    file=$(find "$work" -name "$CRATE-$VERSION.crate" -size +0 -print -quit)
    [[ -z $file ]] || return 0
    tail "$work/log" >&2
    die "cannot download $CRATE $VERSION; fetch its .crate file yourself and set AWSLC_TARBALL"
}

file=${AWSLC_TARBALL:-}
[[ -n $file ]] || download
[[ -f $file ]] || die "AWSLC_TARBALL: $file is not a file"
[[ $(sha256sum <"$file") == "$SHA256 "* ]] ||
    die "${AWSLC_TARBALL:+AWSLC_TARBALL: }$file is not $CRATE $VERSION (expected sha256 $SHA256)"
mkdir -p "$(dirname "$target")"
cp "$file" "$target.part"
mv "$target.part" "$target"
rm -rf "$work"
