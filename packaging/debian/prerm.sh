#!/bin/sh
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop unbound-adtls.service adtls-stat.service adtls-ticket-keys.timer >/dev/null || true
    # A handover that failed leaves it serving.
    if [ -f /run/systemd/system/unbound-adtls-stand-in.service ]; then
        deb-systemd-invoke stop unbound-adtls-stand-in.service >/dev/null || true
    fi
fi
