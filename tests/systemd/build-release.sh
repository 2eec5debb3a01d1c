#!/usr/bin/env bash
# build-release.sh COMMIT TARBALL: builds that commit's package into build/systemd/COMMIT.deb.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

commit=$1
tree=$BUILD/systemd/$commit
export MAKEFLAGS=

git -C "$ROOT" cat-file -e "$commit" 2>/dev/null || die "this needs a clone that has commit $commit"
say "Building the package of $commit"
rm -rf "$tree"
mkdir -p "$tree/build/download"
git -C "$ROOT" archive "$commit" | tar -x -C "$tree"
cp "$2" "$tree/build/download/unbound.tar.gz"
# Its speed does not matter here.
logged "$tree.log" make -C "$tree" --assume-old=packages-packaging deb CFLAGS='-O0 -Wno-cpp' HARDENING=
mv "$tree"/build/deb/*.deb "$tree.deb"
rm -rf "$tree"
