#!/usr/bin/env bash
# Puts OpenSSL 3.5 from conda-forge in build/openssl35, for the post-quantum tests.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

prefix=$BUILD/openssl35
if [[ -x $prefix/bin/openssl ]] || pkg-config --atleast-version=3.5 openssl; then exit 0; fi
if ! command -v micromamba >/dev/null; then
    say "notice: the post-quantum tests need OpenSSL 3.5 or micromamba, and will be skipped"
    exit 0
fi
say "Fetching OpenSSL 3.5 from conda-forge"
MAMBA_ROOT_PREFIX=$BUILD/mamba logged "$BUILD/openssl35.log" \
    micromamba create -y -p "$prefix" --override-channels -c conda-forge 'openssl=3.5'
