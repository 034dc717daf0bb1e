#!/usr/bin/env bash
# Runs mayfly under the real kvm_intel, in Bochs, which checks a guest's state as VT-x does.
#
# usage: bochs.sh BUILD KERNEL MODEL
# KERNEL is a directory that tools/emuhost/fetch-kernel.sh made. The logs stay in BUILD/intel/MODEL.
set -euo pipefail

build=$(realpath "$1")
kernel=$2
model=$3
here=$(dirname "$(realpath "$0")")
work=$build/intel/$model
patience=3600

case $model in
core2_penryn_t9600 | corei5_lynnfield_750 | corei5_arrandale_m520) vectors=SSE ;;
corei7_sandy_bridge_2600k | corei7_ivy_bridge_3770k | corei7_haswell_4770 | broadwell_ult) vectors=AVX ;;
corei7_skylake_x | corei3_cnl | corei7_icelake_u | tigerlake) vectors=AVX-512 ;;
*)
    echo "bochs.sh: $model is none of Bochs's 64-bit processors with VT-x" >&2
    exit 2
    ;;
esac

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

# Debian's Bochs starts in its debugger, and has no display that is none.
printf 'continue\nquit\n' >debugger
echo "Running kvm_intel on Bochs's $model"
TERM=vt100 setpriv --pdeathsig KILL timeout --foreground --signal KILL "$patience" \
    bochs -f bochsrc -rc debugger </dev/null >screen.log 2>&1 &
tail --bytes +1 --follow --pid $! console.log
rm -rf disc disc.iso root guest

if grep 'VMENTER FAIL' bochs.log || ! grep -q '^verdict: passed' console.log; then
    echo "bochs.sh: $model failed; see the logs in $work" >&2
    exit 1
fi
