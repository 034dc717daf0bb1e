/* What each architecture's folder provides. A failure is a negative errno. */
#ifndef MAYFLY_MONITOR_ARCH_H
#define MAYFLY_MONITOR_ARCH_H

#include "arch_types.h"
#include "machine.h"

/*
 * In call order: before the VM exists, before RAM is added, after it is, for each new vCPU, and
 * after the last. The first returns KVM_CREATE_VM's argument, and the third any descriptor it has.
 */
int arch_choose_vm_type(uint64_t memory_bytes);
int arch_prepare_vm(int vm);
int arch_create_interrupt_controller(int vm);
int arch_prepare_vcpu(int vm, int vcpu);
int arch_finish_machine(const struct machine *machine);

int arch_boot(const struct machine *machine, const struct boot_plan *plan);

/* Device tree: all but the devices; then the open node's interrupt. Both return as libfdt does. */
int arch_describe(void *tree, const struct machine *machine, const struct boot_plan *plan);
int arch_describe_interrupt(void *tree, uint32_t irq);

/* Sends one edge. */
void arch_interrupt(int vm, uint32_t irq);

/* Returns whether the exit was one that this architecture expects, and has now served. */
bool arch_serve_exit(struct kvm_run *run);

/* Only while the vCPUs are paused. The vCPUs are restored in order, and then the VM. */
int arch_save_vcpu(int vcpu, struct arch_vcpu_state *state);
int arch_save_vm(const struct machine *machine, struct arch_vm_state *state);
int arch_restore_vcpu(int vcpu, int first_vcpu, struct arch_vcpu_state *state);
int arch_restore_vm(const struct machine *machine, struct arch_vm_state *state);

#endif
