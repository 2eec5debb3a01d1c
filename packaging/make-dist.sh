#!/usr/bin/env bash
# make-dist.sh TARBALL: writes the series and the plugin as one patch, in build/dist/.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"
# shellcheck source=packaging/version.sh
. "$ROOT/packaging/version.sh"

export LC_ALL=C
tarball=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The tarball ships these, so they must match the patched grammar. In make's order, and last in the
# patch, they come out newest: building then needs neither flex nor bison.
generated=(configparser.c configparser.h configlexer.c)

regenerate() {
    bison -y -Wno-yacc -d -o util/configparser.c util/configparser.y
    {
        printf '#include "%s"\n' config.h util/configyyrename.h
        flex -t util/configlexer.lex
    } >util/configlexer.c
}

add_plugin() {
    cp -r "$ROOT/plugin" adtls
    cp -r "$ROOT/unbound.conf.d" "$ROOT/LICENSE" "$ROOT/packaging/man/adtls-stat.1" adtls/
    cp "$ROOT/packaging/dist-stat.mk" adtls/stat/stat.mk
    # shellcheck disable=SC2016  # make expands this
    printf '\ninclude $(ADTLS)/stat/stat.mk\n' >>adtls/plugin.mk
}

differences() {
    local file
    diff -Nurp "${generated[@]/#/--exclude=}" a b || (($? == 1))
    for file in "${generated[@]}"; do diff -u {a,b}/util/"$file" || (($? == 1)); done
}

mkdir a
tar -xf "$tarball" -C a --strip-components=1 --no-same-owner
cp -r a b
(cd b && logged ../log unbound_quilt push -a --fuzz=0 && rm -r .pc && regenerate && add_plugin)

name=unbound-$(unbound_version a)-adtls-$(adtls_version).patch
cat >"$name" <<TEXT
Description: unbound-adtls $(adtls_version) for Unbound $(unbound_version a)
 Keeps DoT and DoH answering under load. In the unpacked tarball, with GNU make:
   patch -p1 <$name
   ./configure --with-libevent --with-libnghttp2 && make && make install
 Nothing changes until unbound.conf says "adtls-enable: yes".

TEXT
differences | sed -E '/^diff /d; s/^((---|\+\+\+) [ab]\/[^\t]*)\t.*/\1/' >>"$name"

mkdir -p "$BUILD/dist"
rm -f "$BUILD"/dist/*.patch
mv "$name" "$BUILD/dist/"
say "Wrote build/dist/$name"
