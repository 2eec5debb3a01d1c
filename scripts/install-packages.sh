#!/usr/bin/env bash
# Installs the missing Debian packages of the groups given (see packages.txt).
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

wanted=()
while read -r group packages; do
    # shellcheck disable=SC2206  # the list is split on purpose
    if [[ " $* " == *" $group "* ]]; then wanted+=($packages); fi
done <"$ROOT/scripts/packages.txt"

if ! command -v dpkg-query >/dev/null; then
    say "notice: this is not Debian or Ubuntu; you need the equivalents of: ${wanted[*]}"
    exit 0
fi

# Parallel make may ask for two groups at once, and apt takes one caller at a time.
mkdir -p "$BUILD"
exec 9>"$BUILD/packages.lock"
flock 9

missing=()
for package in "${wanted[@]}"; do
    status=$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) || true
    grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]})) || exit 0

advice="install these packages as root, then run make again:
  apt-get install --no-install-recommends ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
    { sudo -n true || { [[ -t 0 ]] && sudo -v; }; } 2>/dev/null || die "$advice"
    as_root=(sudo "${as_root[@]}")
fi

say "Installing ${missing[*]}"
"${as_root[@]}" apt-get -qq update || say "notice: apt-get update failed; trying the lists at hand"
("${as_root[@]}" apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=120 \
    install "${missing[@]}" >"$BUILD/packages.log" || exit) | show_progress "$BUILD/packages.log" ||
    die "$advice"
