#!/usr/bin/env bash
# build-on-openssl35.sh FLAVOUR TREE: as build-unbound.sh, against OpenSSL 3.5 or later and with DoQ.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

openssl=$BUILD/openssl35
ngtcp2=$BUILD/libngtcp2-openssl35
export CONFIGURE_FLAGS=--with-libngtcp2=$ngtcp2 LDFLAGS="${LDFLAGS:-} -Wl,-rpath,$ngtcp2/lib"
if [[ -x $openssl/bin/openssl ]]; then
    CONFIGURE_FLAGS+=" --with-ssl=$openssl"
    LDFLAGS+=" -Wl,-rpath,$openssl/lib"
fi
"$ROOT/scripts/build-unbound.sh" "$@"

linked=$("$BUILD/$1/sbin/unbound" -V | grep -o 'OpenSSL [0-9.]*')
[[ $linked != 'OpenSSL 3.'[0-4].* ]] || die "build/$1/sbin/unbound runs with $linked, not 3.5"
say "build/$1: $("${CC:-cc}" --version | head -n1), $linked"
