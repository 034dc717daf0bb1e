#!/usr/bin/env bash
# Prints one table for `mayfly surface`, as rows of a C initializer.
#
# usage: derive.sh registers SOURCE...
#        derive.sh in_kernel SOURCE...
#        derive.sh core_files OBJECT...
#        derive.sh library_files OBJECT...
#        derive.sh linked PROGRAM NAME ARCHIVE [NAME ARCHIVE]...
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

# Each offset that a function called *read* or *write* tells apart: {name, offset, read, written}.
registers() {
    awk '
        /^[a-z].*\(/ { name = $0; sub(/\(.*/, "", name) }
        match($0, /(case|offset [=>]=) (UART|VIRTIO_MMIO)_[A-Z_]+/) {
            count = split(substr($0, RSTART, RLENGTH), words)
            register = words[count]
            seen[register] = 1
            if (name ~ /read/)
                read[register] = 1
            else
                written[register] = 1
        }
        END {
            for (r in seen)
                printf "{\"%s\", %s, %d, %d},\n", r, r, r in read, r in written
        }' "$@" | sort
}

# What KVM emulates by itself, given what the monitor asks of it: {name, how a guest reaches it}.
in_kernel() {
    local word
    grep -ohE '\bKVM_(CREATE|FEATURE|DEV_TYPE|ARM_VCPU)_\w+' "$@" | sort -u | while read -r word; do
        case $word in
        KVM_CREATE_VM | KVM_CREATE_DEVICE) ;;
        KVM_CREATE_VCPU)
            echo '{"processor", "instructions and registers that KVM intercepts, and hypercalls"},'
            ;;
        KVM_CREATE_IRQCHIP)
            echo '{"local APIC", "memory 0xfee00000, or MSRs"},'
            echo '{"I/O APIC", "memory 0xfec00000"},'
            echo '{"8259 PICs", "ports 0x20 0x21 0xa0 0xa1 0x4d0 0x4d1"},'
            ;;
        KVM_DEV_TYPE_ARM_VGIC_V3)
            echo '{"GICv3 distributor", "memory 0xe0000000"},'
            echo '{"GICv3 redistributors", "memory 0xe0010000 and up, and system registers"},'
            ;;
        KVM_ARM_VCPU_INIT)
            echo '{"generic timer", "system registers"},'
            ;;
        KVM_ARM_VCPU_PSCI_0_2)
            echo '{"PSCI", "hypercalls that start and stop processors"},'
            ;;
        KVM_FEATURE_*)
            echo "{\"$word\", \"offered in CPUID\"},"
            ;;
        *)
            echo "derive.sh: say what $word lets a guest reach" >&2
            exit 1
            ;;
        esac
    done
}

# The sources and headers that the compiler read for some objects: {path, lines}. Those of the
# system are not in its lists, and those that the build generated are left out here.
count_files() {
    local file lines
    cat "${@/%.o/.d}" | tr -s ' :\134' '\n' | grep '\.[ch]$' | grep -v /generated/ | sort -u |
        while read -r file; do
            lines=$("$CC" -w -fpreprocessed -dD -E -P "$file" | grep -c '[^[:space:]]')
            echo "{\"$file\", $lines},"
        done
}

# The protocol, and each file of the library that receives or decodes a message.
library_files() {
    local object facing=()
    for object; do
        if [[ $object == */proto/* ]] ||
            grep -qE ' (recv|recvmsg|get_[a-z_]+|[a-z_]+_receive)$' <<<"$(nm --undefined-only "$object")"; then
            facing+=("$object")
        fi
    done
    count_files "${facing[@]}"
}

functions_in() {
    nm --quiet --defined-only "$1" | awk '$2 ~ /^[TW]$/ && $3 !~ /^_/ { print $3 }' | sort -u
}

# The public functions of other people's libraries that ended up in a program: {library, function}.
linked() {
    local program=$1
    shift
    while [ $# -gt 0 ]; do
        comm -12 <(functions_in "$program") <(functions_in "$2") |
            sed "s/.*/{\"$1\", \"&\"},/"
        shift 2
    done
}

case $1 in
core_files) count_files "${@:2}" ;;
registers | in_kernel | library_files | linked) "$@" ;;
*) exit 2 ;;
esac
