#!/bin/sh
set -e

if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
    deb-systemd-invoke stop unbound-adtls.service adtls-stat.service >/dev/null || true
fi
