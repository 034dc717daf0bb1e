/* What the library must know of arm64. */
#ifndef MAYFLY_LIB_ARCH_FACTS_H
#define MAYFLY_LIB_ARCH_FACTS_H

#define ARCH_HAS_EMULATED_HOST 0
#define ARCH_WAY_TO_KVM        "use bare metal or a VM with nested virtualization"

/* The boundary is the virtual machine. Here, Kconfig cannot leave every mitigation out. */
#define ARCH_KERNEL_OPTIONS "mitigations=off"

/* How to know a kernel that the monitor will load, and one that can read its device tree. */
#define ARCH_KERNEL_KIND         "arm64 Image"
#define ARCH_KERNEL_MAGIC        "ARM\x64"
#define ARCH_KERNEL_MAGIC_OFFSET 56
#define ARCH_DEVICE_TREE_MARK    "arm,gic-v3"

#endif
