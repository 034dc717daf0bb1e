/* Reads and writes what KVM holds of the machine. */
#include "arch.h"
#include "failure.h"
#include "gic.h"

_Static_assert(sizeof(struct arch_vm_state) == 14976 && sizeof(struct arch_vcpu_state) == 18512,
               "the snapshot format fixes these layouts");

/* Reading a register completes a start by PSCI that the vCPU has not yet run to notice. */
int arch_save_vcpu(int vcpu, struct arch_vcpu_state *state)
{
    int error;
    if ((error = kvm(vcpu, KVM_GET_MP_STATE, &state->activity)) ||
        (error = registers_save(vcpu, &state->registers)))
        return error;
    return kvm(vcpu, KVM_GET_VCPU_EVENTS, &state->events);
}

/*
 * The counter is among the registers, and all vCPUs share it. The last one's was read last and is
 * written last, so the clock goes on from where it stopped and no vCPU sees it go back.
 */
int arch_restore_vcpu(int vcpu, int first_vcpu, struct arch_vcpu_state *state)
{
    (void)first_vcpu;
    int error;
    if ((error = registers_restore(vcpu, &state->registers)) ||
        (error = kvm(vcpu, KVM_SET_MP_STATE, &state->activity)))
        return error;
    return kvm(vcpu, KVM_SET_VCPU_EVENTS, &state->events);
}

int arch_save_vm(const struct machine *machine, struct arch_vm_state *state)
{
    return gic_save(machine->interrupt_controller, machine->vcpus.count, state);
}

int arch_restore_vm(const struct machine *machine, struct arch_vm_state *state)
{
    return gic_restore(machine->interrupt_controller, machine->vcpus.count, state);
}
