#!/usr/bin/env bash
# Runs a command as root in a fresh emulated arm64 machine, which has a working /dev/kvm. It starts
# in the checkout, read-only, with build/aarch64 as its build/. `make test-arm64` makes the parts.
#
# The exit status is the command's, 124 after the timeout, and 125 if the machine failed.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
parts=$checkout/build/aarch64/host
model=cortex-a72
seconds=7200
devices=(-nic none)

die() {
    echo "run.sh: $*" >&2
    exit 125
}

while [ "${1-}" != -- ]; do
    case ${1-}/${2-} in
    --model/?*) model=$2 && shift ;;
    --timeout/[0-9]*) seconds=$2 && shift ;;
    --network/*) devices=(-netdev "user,id=net,ipv6=off" -device "virtio-net-device,netdev=net") ;;
    *) die "usage: run.sh [--model CPU] [--timeout SECONDS] [--network] -- COMMAND [ARG...]" ;;
    esac
    shift
done
shift
[ -d "$parts/data" ] || die "the emulated arm64 machine is not built; run make test-arm64"

job=$(mktemp -d)
qemu=
trap '[ -z "$qemu" ] || kill "$qemu" 2>/dev/null; rm -rf "$job"' EXIT

# Init's program, and the drivers that it needs to reach everything else.
pack_initramfs() (
    mkdir -p "$job/initramfs/bin"
    cd "$parts/kernel"
    find lib/modules/*/kernel -type f \( -path '*/9p/*' -o -name 'virtio.*' -o -name 'virtio_[cmnr]*' -o -name 'netfs.*' \
        -o -name 'fscache.*' -o -name '*failover.*' -o -name 'dimlib.*' \) \
        -exec cp --parents -t "$job/initramfs" {} +
    cd "$job/initramfs"
    find lib -name '*.xz' -exec xz -d {} +
    cp "$parts/root/bin/busybox" bin
    cp "$here/init.sh" init
    find . | cpio --quiet -o -H newc -R 0:0 >"$job/initramfs.cpio"
)

share() {
    local path
    path=$(realpath "$2")
    devices+=(-fsdev "local,id=$1,path=${path//,/,,},security_model=none,multidevs=remap,readonly=$3"
        -device "virtio-9p-device,fsdev=$1,mount_tag=$1")
}

pack_initramfs
printf '%q ' "$@" >"$job/command"
mkdir -p "$job/apt/apt.conf.d"
cp -rL /etc/apt/sources.list* "$job/apt"
apt-config dump Acquire::{http,https,Check-Date,Check-Valid-Until} >"$job/apt/apt.conf.d/outside"
share root "$parts/root" on
share checkout "$checkout" on
share data "$parts/data" off
share job "$job" off

# Its clock counts instructions, at 250 million a second, so that how busy this machine is does not
# decide a test that has a time limit.
#
# The console is the kernel's, and is shown only if the machine fails. The command has a port.
timeout --foreground "$seconds" qemu-system-aarch64 -nodefaults -display none -no-reboot \
    -M virt,virtualization=on,gic-version=3 -cpu "$model" -icount shift=2 -m 4096 "${devices[@]}" \
    -serial "file:$job/console" -chardev stdio,id=output,signal=off \
    -device virtio-serial-device -device virtconsole,chardev=output \
    -kernel "$parts"/kernel/boot/vmlinuz-* -initrd "$job/initramfs.cpio" \
    -append "console=ttyAMA0 quiet panic=-1 mitigations=off init_on_alloc=0 cryptomgr.notests" </dev/null &
qemu=$!
verdict=0
wait "$qemu" || verdict=$?
qemu=

if [ -s "$job/status" ]; then
    exit "$(<"$job/status")"
elif [ "$verdict" = 124 ]; then
    echo "run.sh: timed out after $seconds s" >&2
    exit 124
fi
tail -n 40 "$job/console" >&2 || true
die "the emulated machine stopped before the command ended"
