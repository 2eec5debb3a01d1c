# shellcheck shell=bash
# Sourced after scripts/common.sh.

adtls_version() { sed -n 's/^version = "\(.*\)"$/\1/p' "$ROOT/pyproject.toml"; }

# unbound_version TREE
unbound_version() { sed -n "s/^PACKAGE_VERSION='\(.*\)'$/\1/p" "$1/configure"; }
