#!/usr/bin/env bash
# Builds the daemon into build/clang, with clang and against OpenSSL 3.5 or later.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

openssl=$BUILD/openssl35
if [[ -x $openssl/bin/openssl ]]; then
    export CONFIGURE_FLAGS=--with-ssl=$openssl LDFLAGS="${LDFLAGS:-} -Wl,-rpath,$openssl/lib"
elif ! pkg-config --atleast-version=3.5 openssl; then
    die "this needs OpenSSL 3.5: the system's, or one that 'make openssl35' fetches with micromamba"
fi
CC=clang "$ROOT/scripts/build-unbound.sh" clang adtls

linked=$("$BUILD/clang/sbin/unbound" -V | grep -o 'OpenSSL [0-9.]*')
[[ $linked != 'OpenSSL 3.'[0-4].* ]] || die "build/clang/sbin/unbound runs with $linked, not 3.5"
say "build/clang: $(clang --version | head -n1), $linked"
