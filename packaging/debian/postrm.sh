#!/bin/sh
set -e

if [ "$1" = purge ]; then
    rm -f /etc/systemd/system/multi-user.target.wants/unbound-adtls.service \
        /etc/systemd/system/multi-user.target.wants/adtls-stat.service \
        /etc/systemd/system/timers.target.wants/adtls-ticket-keys.timer
    rm -rf /var/lib/unbound-adtls /var/log/unbound-adtls
fi

if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload >/dev/null || true
fi
