#!/usr/bin/env bash
# Runs Unbound's own `make test`, and then its stream tests with adtls on. They are named one by
# one and get a network of loopback alone, because others in that folder contact the internet.
# --replays runs only the first part, and --streams only the second. --dnssec FLAVOUR runs the unit
# tests and the validator's replays on another build.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

objects=$BUILD/obj/${2:-adtls}
tree=$BUILD/src/adtls
work=$BUILD/unbound-tests
export MAKEFLAGS='' OPENSSL_CONF=/dev/null

isolated() {
    local as_root=()
    ((EUID == 0)) || as_root=(--user --map-root-user)
    unshare "${as_root[@]}" --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

# Each test gets a folder of its own, two levels below the programs, as it expects.
stream_test() {
    local name=$1 here=$work/$1 options='adtls-enable: yes' tries=1
    # This one asserts how stock queues answers.
    [[ $name != tcp_req_size ]] || options+='\n\tadtls-stream: no'
    mkdir -p "$here/testdata"
    ln -s -t "$here" "$objects"/{unbound,unbound-control,unbound-checkconf,streamtcp,dohclient} \
        "$objects"/{delayer,config.h,Makefile,adtls-monitor.so}
    cp -r "$tree/testdata/common.sh" "$tree/testdata/$name.tdir" "$here/testdata"
    # The programs are built already, and this is not the place to build them.
    sed -i 's/(cd [$]PRE *; *[$]MAKE [a-z ]*)/true/' "$here/testdata/$name.tdir"/*.{pre,test}
    sed -i "0,/^server:/s//server:\n\t$options/" "$here/testdata/$name.tdir"/*.conf
    grep -q adtls-enable "$here/testdata/$name.tdir"/*.conf
    # Not every kernel has dummy interfaces, and loopback can hold their addresses.
    find "$here/testdata" -name '*.scenario' \
        -exec sed -i -E '/type dummy/d; /^ip /s/[$]INTERFACE_(ALLOW|REFUSE)\b/lo/' {} +
    # This one shows nothing if the server answers before the client's last query, and tells that
    # by log lines of stock's write path. tests/daemon has the same check without the race.
    [[ $name != doh_downstream_buffer_size ]] || tries=10
    while ((tries-- > 0)); do
        (cd "$here/testdata" && isolated timeout 300 bash "$tree/testcode/mini_tdir.sh" -a ../.. \
            exe "$name.tdir" >"$here/log" 2>&1) || true
        grep -Eqs '^num answers (9|10) ' "$here/testdata/result.$name" || break
    done
    if [[ -f $here/testdata/.done-$name && ! -f $here/testdata/.skip-$name ]]; then
        say "ok      $name"
    else
        say "FAILED  $name: see $here/testdata/result.$name"
        return 1
    fi
}

# shellcheck disable=SC2317  # logged calls it
dnssec_tests() {
    ./unittest || return
    local replay
    for replay in "$tree"/testdata/val_*.rpl; do
        ./testbound -p "$replay" >replay.log 2>&1 || { cat replay.log && echo "$replay failed" && return 1; }
        echo "$replay OK"
    done
}

cd "$objects"
if [[ ${1:-} == --dnssec ]]; then
    logged tests.log make -j"$(nproc)" unittest testbound
    logged tests.log dnssec_tests
    say "ok      unittest and $(grep -c '\.rpl OK$' tests.log) DNSSEC replays on $2"
    exit 0
fi
logged tests.log make -j"$(nproc)" unittest testbound streamtcp dohclient delayer
if [[ ${1:-} != --streams ]]; then
    say "Running Unbound's make test"
    logged tests.log make test
    say "ok      unittest and $(grep -c '\.rpl *OK$' tests.log) replays"
fi
[[ ${1:-} != --replays ]] || exit 0

if ! isolated true 2>/dev/null; then
    say "notice: no network namespace is allowed here, so Unbound's stream tests are skipped"
    exit 0
fi
rm -rf "$work"
failed=0
running=()
cd "$tree/testdata"
for folder in {ssl_req_*,tcp_req_*,stream_*,tls_reuse*,tcp_idle_timeout,tcp_sigpipe}.tdir \
    {tcp_conn_limit*,proxy_protocol,doh_downstream*}.tdir; do
    stream_test "${folder%.tdir}" &
    running+=($!)
    # They mostly sleep, so a few can run together.
    if ((${#running[@]} == 4)); then
        wait "${running[0]}" || failed=1
        running=("${running[@]:1}")
    fi
done
for job in "${running[@]}"; do wait "$job" || failed=1; done
exit "$failed"
