#!/usr/bin/env bash
# Unpacks what the emulated host needs of a Debian kernel into DIRECTORY, without installing it:
# vmlinux, vmlinuz, modules/*.ko, and for each role a list of its modules in the order of loading.
#
# usage: fetch-kernel.sh PACKAGE DIRECTORY
set -euo pipefail

package=$1
directory=$2
common_modules=(virtio_mmio virtio_console kvm-amd fuse)
command_modules=(9pnet_virtio 9p vhost_vsock overlay) # the last two are for QEMU and containers

die() {
    echo "fetch-kernel: $*" >&2
    exit 1
}

download() {
    local real
    real=$(apt-cache depends "$package" | awk '/Depends: linux-image/ { print $2; exit }') || true
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${real:-$package}" ||
        die "cannot download $package; run apt-get update or set EMUHOST_KERNEL_PACKAGE"
    dpkg-deb --extract ./*.deb package
}

# QEMU boots the bare ELF through PVH, which spares the emulated CPU seconds of decompression.
# The offsets are those of Documentation/arch/x86/boot.rst.
extract_vmlinux() {
    local image=$1 setup_sectors offset length
    read -r setup_sectors < <(od -An -tu1 -j $((0x1f1)) -N1 "$image")
    read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$image")
    dd if="$image" of=payload iflag=skip_bytes,count_bytes bs=1M status=none \
        skip=$(((setup_sectors + 1) * 512 + offset)) count=$((length - 4))
    case $(od -An -tx1 -N2 payload) in
    ' fd 37') xz -dc payload ;;
    ' 28 b5') zstd -qdc payload ;;
    *) die "$package is compressed with neither xz nor zstd" ;;
    esac >result/vmlinux
}

# Appends module $2 to list $1, after the modules that it depends on.
add_module() {
    local list=$1 name=${2//-/_} pattern=${2//[-_]/[-_]} file dependency
    grep -qx "$name.ko" "$list" && return
    grep -rq --include modules.builtin "/$pattern.ko\$" package && return
    file=$(find package -name "$pattern.ko" -o -name "$pattern.ko.xz")
    [ -n "$file" ] || die "$package has no module $name (the cloud kernels lack 9p)"
    xz -dcf "$file" >module
    # Checking a signature and parsing type information are slow under emulation.
    objcopy --strip-debug --remove-section .BTF module "result/modules/$name.ko"
    for dependency in $(tr '\0' '\n' <module | sed -n 's/^depends=//p' | tr , ' '); do
        add_module "$list" "$dependency"
    done
    echo "$name.ko" >>"$list"
}

list_modules() {
    local list=result/modules/$1.list name
    : >"$list"
    for name in "${@:2}"; do
        add_module "$list" "$name"
    done
}

mkdir -p "$(dirname "$directory")"
exec 9>"$directory.lock"
flock 9
[ ! -d "$directory" ] || exit 0

echo "Fetching the emulated host's kernel ($package; kept in $directory)"
work=$(mktemp -d "$directory.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p result/modules
download
extract_vmlinux package/boot/vmlinuz-*
list_modules agent "${common_modules[@]}"
list_modules command "${common_modules[@]}" "${command_modules[@]}"
list_modules intel kvm-intel # tests/hosts boots vmlinuz in Bochs
cp package/boot/vmlinuz-* result/vmlinuz
mv result "$directory"
