#!/usr/bin/env bash
# install.sh PREFIX [FLAVOUR]: copies the built programs, the monitor, its headers, the presets and
# the manual into a prefix.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

prefix=$1
flavour=${2:-adtls}
share=$prefix/share/unbound-adtls
man=$prefix/share/man
upstream_man=build/obj/$flavour/doc

cd "$ROOT"
install -D -t "$prefix/sbin" "build/$flavour"/sbin/*
install -D packaging/fleet/adtls-ticket-keys.sh "$prefix/sbin/adtls-ticket-keys"
install -D -t "$prefix/bin" build/adtls/bin/adtls-stat
install -D -m 644 -t "$prefix/lib/unbound-adtls" "build/$flavour"/lib/unbound-adtls/*
install -D -m 644 -t "$prefix/include/unbound-adtls" \
    plugin/include/{monitor,shared,level,counters,flooded,histograms,snapshot}.h

install -D -m 644 -t "$share/unbound.conf.d" unbound.conf.d/*.conf
if ! grep -q '^#define HAVE_NGTCP2 1' "build/obj/$flavour/config.h"; then
    sed -i '/# DoQ$/s/^ */&# /' "$share"/unbound.conf.d/*.conf
fi
install -D -m 644 -t "$share/fleet" packaging/fleet/{haproxy.cfg,node.conf}
install -D -m 644 -t "$share/monitoring" packaging/monitoring/*

install -D -m 644 -t "$man/man1" packaging/man/*.1
install -D -m 644 -t "$man/man5" "$upstream_man/unbound.conf.5"
install -D -m 644 -t "$man/man8" packaging/man/*.8 "$upstream_man"/unbound{,-control,-checkconf}.8
python3 packaging/man/options.py | install -m 644 /dev/stdin "$man/man5/adtls-options.5"
find README.md CONTRIBUTING.md LICENSE docs -type f -exec install -D -m 644 {} "$prefix/share/doc/unbound-adtls/{}" \;
if [[ $flavour == aws-lc ]]; then
    install -m 644 build/src/aws-lc/LICENSE "$prefix/share/doc/unbound-adtls/LICENSE.aws-lc"
    install -m 644 build/libngtcp2/COPYING "$prefix/share/doc/unbound-adtls/LICENSE.ngtcp2"
fi
say "Installed in $prefix"
