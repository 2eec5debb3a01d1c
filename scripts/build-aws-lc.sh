#!/usr/bin/env bash
# build-aws-lc.sh TARBALL PREFIX: builds AWS-LC's static libraries and headers into PREFIX.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

tarball=$1
prefix=$(realpath -m "$2")
tree=$BUILD/src/aws-lc
objects=$BUILD/obj/libaws-lc

say "Building AWS-LC; this takes a few minutes"
# What was linked with an earlier release must be built again.
rm -rf "$tree" "$objects" "$prefix" "$BUILD"/obj/aws-lc*
mkdir -p "$tree" "$objects"
tar -xf "$tarball" -C "$tree" --strip-components=2 --no-same-owner --wildcards '*/aws-lc/*'
export MAKEFLAGS=
logged "$objects/configure.log" cmake -S "$tree" -B "$objects" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DBUILD_TESTING=OFF -DBUILD_TOOL=OFF -DDISABLE_GO=ON -DDISABLE_PERL=ON
STEP_MARK='Building .* object' STEPS=$(cat "$objects"/{,*/,*/*/,*/*/*/}CMakeFiles/*.dir/build.make 2>/dev/null |
    grep -c 'Building .* object') logged "$objects/make.log" make -C "$objects" -j"$(nproc)" install
rm -rf "$objects"
