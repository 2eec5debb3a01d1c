#!/usr/bin/env bash
# build-ngtcp2.sh TARBALL PREFIX aws-lc|openssl35: builds ngtcp2, and its helper for that TLS
# library, into PREFIX with the CC and CFLAGS of the environment.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tarball=$1
prefix=$(realpath -m "$2")
work=$BUILD/obj/${prefix##*/}

if [[ $3 == aws-lc ]]; then
    tls=$BUILD/libaws-lc
    options=(-DENABLE_SHARED_LIB=OFF -DENABLE_OPENSSL=OFF -DENABLE_BORINGSSL=ON
        -DBORINGSSL_INCLUDE_DIR="$tls/include" -DBORINGSSL_LIBRARIES="$tls/lib/libssl.a;$tls/lib/libcrypto.a")
else
    # Shared, as Unbound's configure puts static ones in an order that does not link.
    options=(-DENABLE_STATIC_LIB=OFF -DCMAKE_INSTALL_RPATH="$prefix/lib;$BUILD/openssl35/lib")
    if [[ -x $BUILD/openssl35/bin/openssl ]]; then
        options+=(-DOPENSSL_ROOT_DIR="$BUILD/openssl35")
    elif ! pkg-config --atleast-version=3.5 openssl; then
        die "this needs OpenSSL 3.5: the system's, or one that 'make openssl35' fetches with micromamba"
    fi
fi

say "Building ngtcp2 (${prefix##*/})"
rm -rf "$work" "$prefix"
mkdir -p "$work/source"
tar -xf "$tarball" -C "$work/source" --strip-components=1 --no-same-owner
export MAKEFLAGS=
# With no build type, CFLAGS decide, and assertions stay on as in distributions' builds.
logged "$work/configure.log" cmake -S "$work/source" -B "$work" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DENABLE_LIB_ONLY=ON -DBUILD_TESTING=OFF "${options[@]}"
logged "$work/make.log" make -C "$work" -j"$(nproc)" install
install -m 644 "$work/source/COPYING" "$prefix/"
rm -rf "$work"
