#!/bin/sh
# Makes and rotates the keys that a fleet's resolvers share for TLS session tickets.
set -eu

KEY_SIZE=80

usage() {
    cat <<TEXT
usage: adtls-ticket-keys init|rotate DIRECTORY
       adtls-ticket-keys push DIRECTORY NODE...

  init    make the keys "previous", "current" and "next"
  rotate  drop previous; current becomes previous, next becomes current, and next is new
  push    copy DIRECTORY to each NODE with rsync and ssh, and have its daemon read the keys;
          "localhost" is this machine
TEXT
}

die() {
    printf 'adtls-ticket-keys: %s\n' "$*" >&2
    exit 1
}

# Fills the file "new" with the first bytes of $1, and renames it to $2: a reload at any moment
# finds three whole keys.
put() {
    head -c "$KEY_SIZE" "$1" >new
    [ "$(wc -c <new)" -eq "$KEY_SIZE" ] || die "cannot write $directory/new"
    chgrp --reference=. new
    mv -f new "$2"
}

enter() {
    CDPATH='' cd -- "$directory" 2>/dev/null || die "cannot enter $directory"
    exec 9<.
    flock -n 9 || die "another adtls-ticket-keys is at work in $directory"
    rm -f new
}

init() {
    mkdir -p -- "$directory"
    enter
    for key in previous current next; do
        [ ! -e "$key" ] || die "$directory/$key exists already; use rotate"
    done
    for key in previous current next; do put /dev/urandom "$key"; done
}

rotate() {
    enter
    for key in current next; do
        [ -f "$key" ] || die "$directory/$key is missing; use init"
        [ "$(wc -c <"$key")" -eq "$KEY_SIZE" ] || die "$directory/$key is not $KEY_SIZE bytes long"
    done
    put current previous
    put next current
    put /dev/urandom next
}

push_to() {
    reload='unbound-adtls-control adtls_reload_keys'
    if [ "$1" = localhost ]; then
        $reload
        return
    fi
    ssh='ssh -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=10'
    # All keys have one size, so rsync must not judge by size and time.
    rsync --archive --ignore-times --rsh="$ssh" -- ./ "$1:$place/" && $ssh -- "$1" "$reload"
}

# A node that is down does not keep the others from their keys.
push() {
    enter
    [ -f current ] || die "$directory/current is missing; use init"
    place=$(pwd -L)
    failed=
    for node; do
        reply=$(push_to "$node" 2>&1) || failed="$failed $node"
        printf '%s: %s\n' "$node" "$reply"
    done
    [ -z "$failed" ] || die "these still use their old keys:$failed"
}

umask 027
directory=${2:-}
case "$#:${1:-}" in
2:init) init ;;
2:rotate) rotate ;;
[3-9]:push | [1-9][0-9]*:push)
    shift 2
    push "$@"
    ;;
1:-h | 1:--help) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
