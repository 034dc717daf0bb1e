#!/usr/bin/env bash
# Unpacks Debian packages of any architecture, and all that they depend on, into a tree in the
# cache, and makes LINK point at it. It uses this machine's apt sources, but none of its state: it
# needs no root, installs nothing, and runs none of the packages' scripts.
#
# usage: unpack-packages.sh DEBIAN_ARCHITECTURE LINK PACKAGE...
set -euo pipefail
umask 022

architecture=$1
link=$2
mapfile -t packages < <(printf '%s\n' "${@:3}" | LC_ALL=C sort -u)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mayfly-build/roots
tree=$cache/$architecture-$({ echo "${packages[*]}" && cat "$0"; } | sha256sum | cut -c1-16)

download() {
    mkdir -p "$work"/{lists,archives}/partial "$work/none"
    touch "$work/status"
    # The machine's hooks would act on the machine's own files.
    printf '#clear %s;\n' APT::Update::Pre-Invoke APT::Update::Post-Invoke \
        APT::Update::Post-Invoke-Success APT::Architectures >"$work/apt.conf"
    local apt_get=(apt-get -qq -c "$work/apt.conf" -o "APT::Architecture=$architecture"
        -o "APT::Architectures::=$architecture" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State=$work" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
        -o Acquire::Languages=none -o Debug::NoLocking=true)
    # One unreachable source need not be a source that we use; if it is, the install says so.
    "${apt_get[@]}" update || true
    "${apt_get[@]}" install --yes --download-only --no-install-recommends "${packages[@]}"
}

# `shlibs` says which package has each library, for a package that is built against them.
unpack() {
    local name package
    for name in bin lib sbin; do
        mkdir -p "$work/tree/usr/$name"
        ln -s "usr/$name" "$work/tree/$name"
    done
    for package in "$work"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$work/tree" --keep-directory-symlink \
            --no-same-owner --exclude=./usr/share/{doc,info,locale,man}
        dpkg-deb --info "$package" shlibs >>"$work/tree/shlibs" 2>/dev/null || true
    done
}

# Seen from outside, a link to /lib would lead to this machine's.
keep_links_inside() {
    local path target
    find "$work/tree" -type l -lname '/*' -printf '%p\0%l\0' |
        while read -rd '' path && read -rd '' target; do
            ln -sfn "$(realpath -ms --relative-to "${path%/*}" "$work/tree$target")" "$path"
        done
}

mkdir -p "$cache" "$(dirname "$link")"
exec 9>"$tree.lock"
flock 9
if [ ! -d "$tree" ]; then
    echo "Unpacking Debian's $architecture packages (kept in $tree)"
    work=$(mktemp -d "$cache/work.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    download
    unpack
    keep_links_inside
    mv "$work/tree" "$tree"
fi
[ "$(readlink "$link")" = "$tree" ] || ln -sfn "$tree" "$link"
