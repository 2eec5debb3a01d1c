#!/usr/bin/env bash
# build-dist.sh TARBALL: follows the recipe at the top of the single patch, and installs into
# build/patched. It is a check, so it does not optimise, and it does without flex and bison.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"

patch=$(echo "$BUILD"/dist/*.patch)
tree=$BUILD/obj/patched
prefix=$BUILD/patched
export MAKEFLAGS=

cmp -s "$patch" "$prefix/built-from.patch" && exit 0
say "Building the plain tarball with ${patch##*/}"
rm -rf "$tree" "$prefix"
mkdir -p "$tree"
tar -xf "$1" -C "$tree" --strip-components=1 --no-same-owner
cd "$tree"
logged patch.log patch -p1 --fuzz=0 --batch --input="$patch"
logged configure.log ./configure --with-libevent --with-libnghttp2 --prefix="$prefix" CFLAGS=-O0
logged make.log make -j"$(nproc)" LEX=false YACC=false
logged install.log make install LEX=false YACC=false
cp "$patch" "$prefix/built-from.patch"
