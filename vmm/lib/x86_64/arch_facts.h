/* What the library must know of x86-64. */
#ifndef MAYFLY_LIB_ARCH_FACTS_H
#define MAYFLY_LIB_ARCH_FACTS_H

#define ARCH_HAS_EMULATED_HOST 1
#define ARCH_WAY_TO_KVM        "load kvm_intel or kvm_amd"

/* A reset is a triple fault. The timer needs no check at boot, and the TSC no periodic one. */
#define ARCH_KERNEL_OPTIONS "reboot=t no_timer_check tsc=reliable"

/* How to know a kernel that the monitor will load, and one that can read its device tree. */
#define ARCH_KERNEL_KIND         "ELF file (a vmlinux)"
#define ARCH_KERNEL_MAGIC        "\177ELF"
#define ARCH_KERNEL_MAGIC_OFFSET 0
#define ARCH_DEVICE_TREE_MARK    "intel,ce4100-ioapic"

#endif
