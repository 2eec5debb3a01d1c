#!/usr/bin/env bash
# try-build.sh TARBALL COMMAND...: builds that Unbound with our patches and without, and runs the
# tests in COMMAND on the two. Their folders are named after the tarball's hash, so the normal
# build stays as it is, and a second try compiles only what has changed.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

tarball=$(realpath -- "$1")
shift
name=try-$(sha256sum <"$tarball" | cut -c1-8)

# build FLAVOUR [--patched]. It is a check, so it does not optimise.
build() {
    "$ROOT/scripts/unpack-unbound.sh" "$tarball" "$BUILD/src/$1" "${@:2}"
    CFLAGS='-O0 -g' "$ROOT/scripts/build-unbound.sh" "$1" "$1"
}

build "$name" --patched
echo "build/$name: builds"
build "$name-stock"
ADTLS_BUILD=$name ADTLS_STOCK_BUILD=$name-stock "$@" || die "build/$name fails the quick tests"
echo "build/$name: passes the quick tests"
