/* What each architecture's folder provides. Every function returns 0 or a negative errno. */
#ifndef MAYFLY_MONITOR_ARCH_H
#define MAYFLY_MONITOR_ARCH_H

#include "arch_types.h"
#include "machine.h"

/* In call order: before RAM is added, after it is, and for each new vCPU. */
int arch_prepare_vm(int vm);
int arch_create_interrupt_controller(int vm);
int arch_prepare_vcpu(int vcpu);

/* What has been put in RAM for a kernel to start on. Addresses are the guest's. */
struct boot_plan {
    uint64_t entry;
    uint64_t initramfs_address;
    uint64_t initramfs_size;
    const char *command_line;
};

int arch_boot(const struct machine *machine, const struct boot_plan *plan);

/* Device tree: the processors and the interrupt controller; then the open node's interrupt. */
int arch_describe(void *tree, unsigned cpus);
int arch_describe_interrupt(void *tree, uint32_t irq);

/* Sends one edge. */
void arch_interrupt(int vm, uint32_t irq);

/* Returns whether the exit was one that this architecture expects, and has now served. */
bool arch_serve_exit(struct kvm_run *run);

/* Only while the vCPUs are paused. All vCPUs are restored before the VM. */
int arch_save_vcpu(int vcpu, struct arch_vcpu_state *state);
int arch_save_vm(int vm, struct arch_vm_state *state);
int arch_restore_vcpu(int vcpu, struct arch_vcpu_state *state);
int arch_restore_vm(int vm, struct arch_vm_state *state);

#endif
