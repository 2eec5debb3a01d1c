#!/bin/sh
set -e

[ "$1" = configure ] || exit 0

# The account of Debian's unbound, so that both can use the same keys and trust anchor.
if ! getent passwd unbound >/dev/null; then
    adduser --quiet --system --group --no-create-home --home /var/lib/unbound unbound
fi

if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload >/dev/null || true
    # An upgrade restarts only what was running.
    if [ -n "$2" ]; then
        deb-systemd-invoke try-restart unbound-adtls.service adtls-stat.service >/dev/null || true
    fi
fi
