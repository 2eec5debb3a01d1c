#!/usr/bin/env bash
# make-root.sh PACKAGE...: makes build/systemd/root, a system of this machine's release with
# Debian's unbound, and with all that the .deb files given depend on.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

root=$BUILD/systemd/root
tools=$BUILD/bench/packages/mmdebstrap/usr
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

((EUID == 0)) || die "only root can make and boot a system"
wanted=$({
    printf '%s\n' systemd-sysv dbus unbound openssh-server openssh-client openssl rsync
    for package; do dpkg-deb --field "$package" Depends | tr , '\n' | awk '{ print $1 }'; done
} | sort -u | paste -sd,)
[[ $(cat "$root.packages" 2>/dev/null) != "$suite $wanted" ]] || exit 0

say "Making a root folder of $suite"
rm -rf "$root" "$root.packages"
mkdir -p "$root"
# The machine's own sources and proxy.
# shellcheck disable=SC2016  # apt expands these, not the shell
sources=$(apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E " $suite(-security|-updates)? (main|universe)$" | sort -u) || die "apt has no source for $suite"
apt-config dump Acquire::http Acquire::https >"$root.apt.conf"
PERL5LIB=$tools/share/perl5 logged "$root.log" unshare --mount "$tools/bin/mmdebstrap" --mode=root \
    --variant=apt --aptopt="$root.apt.conf" --dpkgopt=force-unsafe-io --include="$wanted" \
    "$suite" "$root" "$sources"
echo "$suite $wanted" >"$root.packages"
