#!/usr/bin/env bash
# Runs mayfly under the real kvm_intel, in Bochs, which checks a guest's state as VT-x does.
#
# usage: bochs.sh BUILD KERNEL
# KERNEL is a directory that tools/emuhost/fetch-kernel.sh made. The logs stay in BUILD/intel.
set -euo pipefail

build=$(realpath "$1")
kernel=$2
here=$(dirname "$(realpath "$0")")
work=$build/intel
patience=3600

# With Bochs 2.7's newest processor, tigerlake, Linux turns XSAVE off.
model=corei7_skylake_x
vectors=AVX-512

make_guest_image() {
    install -D /bin/busybox guest/bin/busybox
    for applet in sh cat dmesg grep nproc taskset true; do
        ln -s busybox "guest/bin/$applet"
    done
    MAYFLY_DATA_DIR=root/data "$build/bin/mayfly" image import default guest 2>import.log ||
        { cat import.log >&2 && false; }
}

make_initramfs() {
    local programs=(/bin/busybox "$build/bin/mayfly" "$build/tests/hosts/faulty")
    install -D --strip -t root/bin "${programs[@]}"
    ldd "${programs[@]:1}" | grep -oP '\s\K/\S+(?= \()' | sort -u | xargs cp --parents -t root
    install -D -t root/lib/mayfly "$build"/lib/mayfly/{mayfly-vmm,vmlinux,initramfs,witness}
    install -D -t root/modules "$kernel/modules/intel.list"
    sed "s|^|$kernel/modules/|" root/modules/intel.list | xargs cp -t root/modules
    install "$here/bochs-init.sh" root/init
    (cd root && find . | cpio --quiet -o -H newc -R 0:0) >disc/initrd
}

# Bochs 2.7 misstates the size of XSAVE's compact form, and Linux would then give up all of XSAVE.
make_disc() {
    cp "$kernel/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc
    echo "default /vmlinuz initrd=/initrd console=ttyS0,115200 quiet panic=-1 mitigations=off" \
        "lsm=landlock init_on_alloc=0 cryptomgr.notests clearcpuid=xsavec,xsaves" \
        "vectors=$vectors" >disc/isolinux.cfg
    xorriso -report_about SORRY -as mkisofs -quiet -o disc.iso -b isolinux.bin -no-emul-boot \
        -boot-load-size 4 -boot-info-table disc 2>xorriso.log
}

# Time is counted in instructions, so a busy machine makes nothing late.
describe_machine() {
    cat <<END
cpu: model=$model, ips=200000000, reset_on_triple_fault=0
clock: sync=none, time0=utc
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
display_library: term
speaker: enabled=0
sound: driver=dummy
log: bochs.log
panic: action=fatal
END
}

rm -rf "$work"
mkdir -p "$work/disc"
cd "$work"
make_guest_image
make_initramfs
make_disc
describe_machine >bochsrc
touch console.log

# Debian's Bochs starts in its debugger, and has no display that is none. It ignores SIGTERM.
printf 'continue\nquit\n' >debugger
echo "Running kvm_intel on Bochs's $model"
TERM=vt100 setpriv --pdeathsig KILL bochs -f bochsrc -rc debugger </dev/null >screen.log 2>&1 &
timeout --foreground "$patience" tail --bytes +1 --follow --pid $! console.log ||
    echo "bochs.sh: gave up after $patience s" >&2
rm -rf disc disc.iso root guest

if grep 'VMENTER FAIL' bochs.log || ! grep -q '^verdict: passed' console.log; then
    echo "bochs.sh: $model failed; see the logs in $work" >&2
    exit 1
fi
