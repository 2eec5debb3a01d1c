#!/usr/bin/env bash
# boot.sh FOLDER: boots build/systemd/root until SIGTERM, on the caller's network and in a cgroup of
# its own. Its changes go to memory. It sees FOLDER as /srv/shared.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../../scripts/common.sh"

folder=$1

if [[ ${2:-} == --inside ]]; then
    # So that systemd-nspawn leaves nothing on this machine, and sees only our cgroup.
    mount -t tmpfs tmpfs /run
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /run/{changes,work,root}
    mount -t overlay overlay -o "lowerdir=$BUILD/systemd/root,upperdir=/run/changes,workdir=/run/work" /run/root
    rm -f /run/root/usr/sbin/policy-rc.d
    # It may change the kernel's settings for its own network, and no others.
    export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
    exec "$NSPAWN" --quiet --register=no --keep-unit --console=pipe \
        --link-journal=no --resolv-conf=off --timezone=off --network-namespace-path=/proc/self/ns/net \
        --directory=/run/root --bind="$folder:/srv/shared" --boot
fi

[[ $(ip -brief link | wc -l) == 1 ]] || die "this must run in a network namespace with loopback alone"
hierarchy=$(findmnt -n -f -t cgroup2 -o TARGET) || die "this needs a mounted cgroup2"
cgroup=$hierarchy$(sed -n 's/^0:://p' /proc/self/cgroup)/adtls-test-$$
mkdir "$cgroup"

(
    echo "$BASHPID" >"$cgroup/cgroup.procs"
    exec unshare --mount --cgroup --pid --fork --kill-child --mount-proc "$0" "$folder" --inside
) &
system=$!
trap 'kill -KILL "$system"' TERM INT
wait "$system" || wait "$system" || true
for _ in {1..200}; do
    grep -qx 'populated 1' "$cgroup/cgroup.events" || break
    sleep 0.05
done
find "$cgroup" -depth -type d -delete
