#!/usr/bin/env bash
# run-local.sh [FLAVOUR]: runs a resolver on loopback until Ctrl-C.
# PORT, TLS_PORT and HTTPS_PORT move it.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

flavour=${1:-adtls}
here=$BUILD/run
port=${PORT:-5300}
tls_port=${TLS_PORT:-8853}
https_port=${HTTPS_PORT:-8443}

mkdir -p "$here"
if ! openssl x509 -in "$here/tls.pem" -checkend 86400 >/dev/null 2>&1; then
    logged "$here/openssl.log" openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -nodes -days 30 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 \
        -keyout "$here/tls.key" -out "$here/tls.pem"
fi

cat >"$here/unbound.conf" <<CONF
include-toplevel: "$ROOT/unbound.conf.d/adaptive.conf"
server:
    interface: 127.0.0.1@$port
    interface: 127.0.0.1@$tls_port
    interface: 127.0.0.1@$https_port
    tls-port: $tls_port
    https-port: $https_port
    tls-service-key: "$here/tls.key"
    tls-service-pem: "$here/tls.pem"
    incoming-num-tcp: 200
    so-reuseport: no
    so-sndbuf: 0
    username: ""
    pidfile: ""
    use-syslog: no
    local-data: 'hello.test. TXT "unbound-adtls is answering"'
    adtls-shm-file: "$here/figures"
remote-control:
    control-enable: yes
    control-interface: "$here/control"
CONF

cat <<TEXT
Serving DNS on 127.0.0.1:$port, DoT on $tls_port and DoH on $https_port. In another terminal, try:

    kdig @127.0.0.1 -p $tls_port +tls-ca=build/run/tls.pem +tls-hostname=localhost hello.test TXT
    build/$flavour/sbin/unbound-control -c build/run/unbound.conf adtls_status

TEXT
exec "$BUILD/$flavour/sbin/unbound" -d -c "$here/unbound.conf"
