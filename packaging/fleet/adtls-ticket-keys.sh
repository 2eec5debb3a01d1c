#!/bin/sh
# Makes and rotates the keys that a fleet's resolvers share for TLS session tickets.
set -eu

KEY_SIZE=80

usage() {
    cat <<TEXT
usage: adtls-ticket-keys init|rotate DIRECTORY

  init    make the keys "previous", "current" and "next"
  rotate  drop previous; current becomes previous, next becomes current, and next is new

Copy DIRECTORY to every node afterwards, and reload each.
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

umask 027
directory=${2:-}
case "$#:${1:-}" in
2:init) init ;;
2:rotate) rotate ;;
1:-h | 1:--help) usage ;;
*)
    usage >&2
    exit 2
    ;;
esac
