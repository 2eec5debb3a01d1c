#!/usr/bin/env bash
# Copies the built programs, the monitor, its headers, the presets and the docs into a prefix.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

prefix=$1
cd "$ROOT"
install -D -t "$prefix/sbin" build/adtls/sbin/*
install -D -m 644 -t "$prefix/lib/unbound-adtls" build/adtls/lib/unbound-adtls/*
install -D -m 644 -t "$prefix/include/unbound-adtls" plugin/include/{monitor,shared,level,counters,snapshot}.h
install -D -m 644 -t "$prefix/share/unbound-adtls" unbound.conf.d/*.conf
install -D -m 644 -t "$prefix/share/doc/unbound-adtls" README.md LICENSE docs/*.md
say "Installed in $prefix"
