#!/bin/sh
set -e

[ "$1" = configure ] || exit 0

# The account of Debian's unbound, so that both can use the same keys and trust anchor.
if ! getent passwd unbound >/dev/null; then
    adduser --quiet --system --group --no-create-home --home /var/lib/unbound unbound
fi

# Two things that an earlier package let pass would now stop the daemon.
keep_configuration_working() {
    own=/etc/unbound-adtls/unbound.conf.d
    preset=/usr/share/unbound-adtls/unbound.conf.d/service.conf
    if complains_of 'logfile directory does not exist'; then
        printf 'server:\n    logfile: ""\n' >>$own/zz-journal.conf
        echo "The folder of your logfile does not exist, so $own/zz-journal.conf keeps the log in the journal."
    fi
    if complains_of 'with and without autotrust'; then
        for file in "$own"/*.conf; do
            [ "$(readlink -f "$file")" = $preset ] || continue
            sed -i 's/^\( *\)trust-anchor-file:/\1# trust-anchor-file:/' "$file"
            echo "You have a trust anchor of your own, so $file is now a copy of the preset without one."
        done
    fi
}

complains_of() {
    case $(unbound-adtls-checkconf 2>&1 || true) in
    *"$1"*) return 0 ;;
    *) return 1 ;;
    esac
}

[ -z "$2" ] || keep_configuration_working

if [ -d /run/systemd/system ]; then
    systemctl --system daemon-reload >/dev/null || true
    # An upgrade restarts only what was running, and no daemon that could not start again.
    if [ -n "$2" ]; then
        deb-systemd-invoke try-restart adtls-stat.service >/dev/null || true
        if unbound-adtls-checkconf >/dev/null; then
            deb-systemd-invoke try-restart unbound-adtls.service >/dev/null || true
        else
            echo "unbound-adtls was not restarted. Mend its configuration, and restart it." >&2
        fi
    fi
fi
