#!/usr/bin/env bash
# Makes a Debian package of a tree that mayfly was installed in.
#
# usage: pack-deb.sh TREE VERSION ARCHITECTURE OUTPUT
# SYSROOT has the libraries, if they are not this machine's own.
set -euo pipefail
umask 022

tree=$(realpath "$1")
version=$2
architecture=$3
output=$4

# The programs that mayfly runs: always, and only to pull images or to emulate a host.
needed="attr, debian-archive-keyring, e2fsprogs, erofs-utils, fakechroot, fakeroot, mmdebstrap, uidmap"
recommended="ca-certificates, skopeo"
[ "$architecture" != amd64 ] || recommended="bubblewrap, qemu-system-x86, $recommended"

# dpkg-shlibdeps works only in a source package's directory.
list_libraries() (
    cd "$(mktemp -d)"
    trap 'rm -rf "$PWD"' EXIT
    mkdir debian
    echo "Source: mayfly" >debian/control
    local foreign=()
    [ -z "${SYSROOT-}" ] || foreign=("-S$SYSROOT" "-L$SYSROOT/shlibs")
    export DEB_HOST_ARCH=$architecture
    find "$tree" -type f \( -perm -u+x -o -name '*.so.*' \) -exec \
        dpkg-shlibdeps -O --warnings=0 "${foreign[@]}" {} + | sed -n 's/^shlibs:Depends=//p'
)

libraries=$(list_libraries)
size=$(du -sk "$tree" | cut -f1)
install -d -m 755 "$tree" "$tree/DEBIAN"
echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
(cd "$tree" && find usr -type f -exec md5sum {} +) >"$tree/DEBIAN/md5sums"
cat >"$tree/DEBIAN/control" <<END
Package: mayfly
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-mayfly} <${DEBEMAIL:-root@localhost}>
Installed-Size: $size
Depends: $libraries, $needed
Recommends: $recommended
Suggests: runsc, runc | crun
Section: devel
Priority: optional
Description: run untrusted code in Linux microVMs
 Each sandbox is a copy-on-write clone of a booted guest, under a small monitor.
 This package has the programs, the C library, and the guest's kernel and init.
END
dpkg-deb --root-owner-group -Zzstd -z3 --build "$tree" "$output"
