#!/usr/bin/env bash
# make-deb.sh [FLAVOUR]: packs build/FLAVOUR into build/deb/. DEBFULLNAME and DEBEMAIL name the
# maintainer.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/../scripts/common.sh"
# shellcheck source=packaging/version.sh
. "$ROOT/packaging/version.sh"

NAME=unbound-adtls
flavour=${1:-adtls}
here=$ROOT/packaging
: "${SOURCE_DATE_EPOCH:=$(git -C "$ROOT" log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH
# With the commit's time, so that apt takes a later commit for an upgrade.
version=$(unbound_version "$BUILD/src/adtls")+adtls$(adtls_version)+$(date -ud "@$SOURCE_DATE_EPOCH" +%Y%m%d.%H%M%S)
# The same package either way, so that one replaces the other. A new AWS-LC is an upgrade.
if [[ $flavour == aws-lc ]]; then
    version+=+awslc$("$BUILD/aws-lc/sbin/unbound" -V | sed -n 's/.*AWS-LC \([0-9.]*\).*/\1/p')
fi
architecture=$(dpkg --print-architecture)
maintainer="${DEBFULLNAME:-The unbound-adtls authors} <${DEBEMAIL:-maintainers@unbound-adtls.invalid}>"

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/$NAME

# Debian's unbound owns the plain names.
rename_for_debian() {
    rm usr/sbin/unbound-control-setup usr/share/man/man8/unbound.8
    local file
    for file in usr/sbin/unbound{,-control,-checkconf} usr/share/man/man5/unbound.conf.5 \
        usr/share/man/man8/unbound-{control,checkconf}.8; do
        mv "$file" "${file/unbound/$NAME}"
    done
}

add_service() {
    install -D -m 644 -t lib/systemd/system "$here"/systemd/*.{service,timer}
    local file
    for file in "$here"/systemd/*.default; do
        install -D -m 644 "$file" "etc/default/$(basename "$file" .default)"
    done
    install -D -m 644 -t etc/$NAME "$here/systemd/unbound.conf"
    mkdir etc/$NAME/unbound.conf.d
}

# These know the package's names and units, so `make install` leaves them out.
add_tools() {
    local tool
    install -D -m 644 -t usr/share/$NAME/tools "$here"/tools/*.py
    for tool in migrate handover; do
        chmod 755 usr/share/$NAME/tools/$tool.py
        ln -s ../share/$NAME/tools/$tool.py usr/sbin/adtls-$tool
        install -m 644 -t usr/share/man/man8 "$here/tools/adtls-$tool.8"
    done
}

add_documents() {
    local docs=usr/share/doc/$NAME
    rm $docs/LICENSE
    {
        cat "$here/debian/copyright"
        printf '\n\nunbound-adtls\n-------------\n'
        cat "$ROOT/LICENSE"
        printf '\n\nUnbound\n-------\n'
        cat "$BUILD/src/adtls/LICENSE"
        notices_of_linked_files
        if [[ -f $docs/LICENSE.aws-lc ]]; then
            printf '\n\nAWS-LC\n------\nIt is linked in. Its notices are in LICENSE.aws-lc, beside this file.\n'
            printf '\n\nngtcp2\n------\n'
            cat $docs/LICENSE.ngtcp2
            rm $docs/LICENSE.ngtcp2
        fi
    } >$docs/copyright
    printf '%s (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
        $NAME "$version" "$maintainer" "$(date -uRd "@$SOURCE_DATE_EPOCH")" >$docs/changelog
    gzip -9n $docs/changelog usr/share/man/man?/*
}

# Some of Unbound's files have other authors, whose notices must go with the binary.
notices_of_linked_files() {
    local object file
    for object in "$BUILD/obj/$flavour"/{dns64,dnstap,arc4random*,strlc*,getentropy*,explicit_bzero}.lo; do
        [[ -f $object ]] || continue
        file=$(cd "$BUILD/src/adtls" && find compat dns64 dnstap -name "$(basename "$object" .lo).c")
        printf '\n\nUnbound: %s\n' "$file"
        awk '/Copyright/ { found = 1 } found && /\*\// { exit } found' "$BUILD/src/adtls/$file"
    done
}

add_control_files() {
    local programs=(usr/sbin/"$NAME"* usr/bin/adtls-stat usr/lib/"$NAME"/*.so) depends size
    strip --strip-unneeded --remove-section=.comment --remove-section=.note "${programs[@]}"
    size=$(du -sk --apparent-size . | cut -f1)
    mkdir DEBIAN
    printf 'Source: %s\n\nPackage: %s\nArchitecture: any\n' $NAME $NAME >../control
    depends=$(cd "$work" && dpkg-shlibdeps -O "${programs[@]/#/$tree/}" 2>"$work/log") ||
        die "dpkg-shlibdeps failed: $(cat "$work/log")"
    {
        printf '%s\n' "Package: $NAME" "Version: $version" "Architecture: $architecture" \
            "Maintainer: $maintainer" "Installed-Size: $size" \
            "Depends: adduser, dns-root-data, python3, ${depends#shlibs:Depends=}"
        cat "$here/debian/control"
    } >DEBIAN/control
    find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles
    find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
    local script
    for script in postinst prerm postrm; do install "$here/debian/$script.sh" DEBIAN/$script; done
}

logged "$work/log" "$ROOT/scripts/install.sh" "$tree/usr" "$flavour"
cd "$tree"
rename_for_debian
add_service
add_tools
add_documents
add_control_files

package=${NAME}_${version}_$architecture.deb
logged "$work/log" dpkg-deb --root-owner-group -Zxz -z2 --build . "$work/$package"
mkdir -p "$BUILD/deb"
rm -f "$BUILD"/deb/*.deb
mv "$work/$package" "$BUILD/deb/"
say "Built build/deb/$package"
