#!/usr/bin/env bash
# build-unbound.sh FLAVOUR TREE: builds build/src/TREE into build/FLAVOUR, with the CC, CFLAGS,
# CPPFLAGS, LDFLAGS and CONFIGURE_FLAGS of the environment.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

flavour=$1
tree=$2
objects=$BUILD/obj/$flavour
# The features of Debian's unbound, less Python. Every flavour has them, so that they compare.
# shellcheck disable=SC2206  # the flags are split on purpose
options=(--with-libevent --with-libnghttp2 --enable-dnstap --enable-tfo-server
    --enable-subnet --enable-cachedb --with-libhiredis --enable-systemd
    --with-dnstap-socket-path=/run/dnstap.sock
    --disable-shared --disable-flto --disable-rpath --with-chroot-dir=
    --with-run-dir= --with-conf-file=/etc/unbound-adtls/unbound.conf
    --with-pidfile=/run/unbound-adtls.pid ${CONFIGURE_FLAGS:-})
settings="${CC:-} ${CFLAGS:-} ${CPPFLAGS:-} ${LDFLAGS:-} ${options[*]}"

# configure ignores --enable-relro-now when it is given CFLAGS. Debian's compilers make PIEs anyway.
export LDFLAGS="${LDFLAGS:-} -Wl,-z,relro,-z,now"

mkdir -p "$objects"
exec 9>"$objects.lock"
flock 9
if [[ $(cat "$objects/settings" 2>/dev/null) != "$settings" ]]; then
    say "Building Unbound ($flavour); the first time takes a minute or two"
    rm -rf "$objects"
    mkdir -p "$objects"
    (cd "$objects" && logged configure.log "../../src/$tree/configure" "${options[@]}")
    echo "$settings" >"$objects/settings"
fi

cd "$objects"
if [[ ../../src/$tree/Makefile.in -nt Makefile ]]; then logged configure.log ./config.status Makefile; fi
programs=(unbound unbound-control unbound-checkconf)
export MAKEFLAGS=
# Unbound's Makefile does not order these before all the files that include them.
logged make.log make util/configparser.c util/configlexer.c dnstap/dnstap.pb-c.h
STEP_MARK='--mode=compile'
steps=$(make -n "${programs[@]}" 2>/dev/null | grep -c -e "$STEP_MARK") || true
STEPS=$steps logged make.log make -j"$(nproc)" ADTLS_WERROR=-Werror "${programs[@]}" unbound-control-setup
install -C -D -t "$BUILD/$flavour/sbin" "${programs[@]}" unbound-control-setup
if [[ -f adtls-monitor.so ]]; then
    install -C -D -t "$BUILD/$flavour/lib/unbound-adtls" adtls-monitor.so
fi
