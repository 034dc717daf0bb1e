#!/usr/bin/env bash
# Builds the guest kernel, or finds it in the cache, and copies it to OUTPUT.
#
# usage: build-kernel.sh ARCH OUTPUT
# KERNEL_SRC names a Linux source tree or tarball; the default is Debian's.
# CROSS_COMPILE is the prefix of the compiler's name, if ARCH is not this machine's.
set -euo pipefail

arch=$1
output=$2
here=$(dirname "$(realpath "$0")")
fragments=("$here/common.config" "$here/$arch.config")
source=${KERNEL_SRC:-/usr/src/linux-source-6.12.tar.xz}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mayfly-build/kernels

die() {
    echo "build-kernel: $*" >&2
    exit 1
}

# A tree is known by its files' names, sizes and times; reading it all would take a minute.
describe_source() {
    if [ -d "$source" ]; then
        find "$source/" -name .git -prune -o -type f -printf '%P %s %T@\n' | LC_ALL=C sort
    else
        cat "$source"
    fi
}

hash_inputs() {
    {
        describe_source
        grep -hE '^(# )?CONFIG_' "${fragments[@]}"
        "${CROSS_COMPILE-}gcc" -dumpfullversion
    } | sha256sum | cut -c1-24
}

finish_x86_64() {
    "$@" vmlinux
    "${CROSS_COMPILE-}strip" -o "$work/vmlinux" "$work/objects/vmlinux"
}

# An Image does not say how long it is. That goes in a spare word of its header, so that the
# monitor can tell a truncated one.
finish_aarch64() {
    local size bits
    "$@" Image
    cp "$work/objects/arch/arm64/boot/Image" "$work/vmlinux"
    size=$(stat -c %s "$work/vmlinux")
    for bits in 0 8 16 24; do
        printf %b "\\x$(printf %02x $((size >> bits & 255)))"
    done | dd of="$work/vmlinux" bs=1 seek=48 conv=notrunc status=none
}

build() {
    local tree
    if [ -d "$source" ]; then
        tree=$(realpath "$source")
    else
        tree=$work/source
        mkdir "$tree"
        tar -xf "$source" -C "$tree" --strip-components=1
    fi

    unset MAKEFLAGS MAKELEVEL MFLAGS
    export KBUILD_BUILD_USER=mayfly KBUILD_BUILD_HOST=mayfly KBUILD_BUILD_TIMESTAMP=@0
    local kmake=(make -s -C "$tree" "O=$work/objects" "ARCH=${arch/aarch64/arm64}")
    "${kmake[@]}" tinyconfig >/dev/null
    "$tree/scripts/kconfig/merge_config.sh" -m -O "$work/objects" \
        "$work/objects/.config" "${fragments[@]}" >/dev/null
    "${kmake[@]}" olddefconfig
    "$here/check-config.sh" "$work/objects/.config" "${fragments[@]}"
    "finish_$arch" "${kmake[@]}" -j"$(nproc)"
    mv "$work/vmlinux" "$cached"
}

[ -e "$source" ] || die "no kernel source at $source; install linux-source-6.12 or set KERNEL_SRC"
mkdir -p "$cache"
cached=$cache/vmlinux-$arch-$(hash_inputs)

exec 9>"$cache/lock-$arch"
flock 9
if [ ! -f "$cached" ]; then
    echo "Building the guest kernel (about 6 minutes on 2 cores; kept in $cache)"
    work=$(mktemp -d "$cache/work.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    build
fi
cp "$cached" "$output.new"
mv "$output.new" "$output"
