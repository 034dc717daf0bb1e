#!/bin/busybox sh
# shellcheck shell=dash
# PID 1 in Bochs. It reports on the serial port, and ends with a verdict.
# `vectors`, from the kernel's command line, names the registers that a guest should have.

# A monitor cannot leave an initramfs for its empty root, but it can leave a mount of one.
if [ "$1" != moved ]; then
    /bin/busybox --install -s /bin
    mkdir /moved && mount --bind / /moved && cd /moved && mount --move . / &&
        exec chroot . /init moved
fi

finish() {
    echo "verdict: $1"
    stty sane # returns once the port has sent everything
    poweroff -f
}

# usage: expect PATTERN COMMAND [ARG...]
expect() {
    local pattern="$1"
    shift
    echo "+ $*"
    "$@" </dev/null 2>&1 | tee /tmp/said
    grep -qE -- "$pattern" /tmp/said || finish "that did not say: $pattern"
}

mkdir /proc /sys /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
export MAYFLY_ACCEL=kvm MAYFLY_DATA_DIR=/data MAYFLY_CACHE_DIR=/tmp/cache

while read -r module; do
    insmod "/modules/$module" || finish "cannot load $module"
done </modules/intel.list

expect '^exit 0$' sh -c 'mayfly doctor --self-test; echo exit $?'
grep -q "memory and ${vectors:?} registers" /tmp/said || finish "the guest did not have $vectors"
grep -q 'namespaces: yes, Landlock: yes' /tmp/said || finish "the jail lacks a layer"

expect '^2$' mayfly run --cpus 2 --memory 128M -- sh -ec '
    taskset 2 dmesg -r >/log
    grep "^<[0-4]>" /log || true
    cat /sys/devices/system/clocksource/*/current_clocksource
    nproc'
grep -qx kvm-clock /tmp/said || finish "the guest does not keep time by kvmclock"
grep -E 'WARNING|unchecked MSR' /tmp/said && finish "the guest's kernel complained"

# The fork's check above means something only if it would have seen the registers go.
expect "^NO  fork +the $vectors registers" faulty forgets-vectors mayfly doctor --self-test

# KVM says so when VT-x refuses a guest's state, and when a guest asks for what it should not.
# The warning that is let pass is at Bochs, which logs dirty pages by addresses that are not aligned.
dmesg | grep -E 'WARNING|BUG|VMCS|[Uu]nhandled|unimplemented' | grep -v ' vmx_handle_exit+' &&
    finish "the host's kernel complained"
finish passed
