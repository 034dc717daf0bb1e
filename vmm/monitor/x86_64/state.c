/* Reads and writes what KVM holds of the machine. In both directions the order matters. */
#include <stdlib.h>

#include "arch.h"
#include "failure.h"
#include "msrs.h"

_Static_assert(sizeof(struct arch_vm_state) == 1608 && sizeof(struct arch_vcpu_state) == 11816,
               "the snapshot format fixes these layouts");

/*
 * The activity comes first, as reading it delivers a pending start-up signal. MSRs come before the
 * APIC, so that a deadline which has just expired is found in one or the other.
 */
int arch_save_vcpu(int vcpu, struct arch_vcpu_state *state)
{
    int error = kvm(vcpu, KVM_GET_TSC_KHZ, 0);
    if (error < 0)
        return error;
    state->tsc_khz = error;
    state->cpuid.count = MAX_CPUID_ENTRIES;
    if ((error = kvm(vcpu, KVM_GET_MP_STATE, &state->activity)) ||
        (error = kvm(vcpu, KVM_GET_REGS, &state->registers)) ||
        (error = kvm(vcpu, KVM_GET_SREGS, &state->system_registers)) ||
        (error = kvm(vcpu, KVM_GET_XSAVE, state->xsave)) ||
        (error = kvm(vcpu, KVM_GET_XCRS, &state->xcrs)) ||
        (error = kvm(vcpu, KVM_GET_DEBUGREGS, &state->debug_registers)) ||
        (error = msrs_save(vcpu, &state->msrs)) ||
        (error = kvm(vcpu, KVM_GET_LAPIC, &state->lapic)) ||
        (error = kvm(vcpu, KVM_GET_CPUID2, &state->cpuid)))
        return error;
    return kvm(vcpu, KVM_GET_VCPU_EVENTS, &state->events);
}

/*
 * A host measures its rate anew at each boot, and KVM overlooks 250 parts in a million. Beyond that
 * the processor must scale: otherwise KVM would accept a higher rate, and fake it with leaps.
 */
static int restore_tsc_rate(int vcpu, uint32_t khz)
{
    int here = kvm(vcpu, KVM_GET_TSC_KHZ, 0);
    if ((uint32_t)here == khz)
        return 0;
    bool can_keep = llabs((long long)khz - here) < here / 4000 ||
                    kvm(MONITOR_KVM_FD, KVM_CHECK_EXTENSION, KVM_CAP_TSC_CONTROL) > 0;
    if (can_keep && kvm(vcpu, KVM_SET_TSC_KHZ, khz) == 0)
        return 0;
    return fail(ENOTSUP, "the snapshot's clock ran at %u kHz, and this host's runs at %d", khz,
                here);
}

/*
 * CPUID decides which MSRs exist. The system registers hold the APIC's base, and the APIC's mode
 * decides whether a deadline counts. Setting the general registers forgets any pending event.
 * A processor without XSAVE has no XCRs, and refuses even an empty list of them.
 */
int arch_restore_vcpu(int vcpu, int first_vcpu, struct arch_vcpu_state *state)
{
    if (state->cpuid.count > MAX_CPUID_ENTRIES || state->msrs.count > MAX_SAVED_MSRS)
        return fail(EBADMSG, "the snapshot has a vCPU in an impossible state");
    int error;
    if ((error = restore_tsc_rate(vcpu, state->tsc_khz)) ||
        (error = kvm(vcpu, KVM_SET_CPUID2, &state->cpuid)) ||
        (error = kvm(vcpu, KVM_SET_MP_STATE, &state->activity)) ||
        (error = kvm(vcpu, KVM_SET_REGS, &state->registers)) ||
        (error = kvm(vcpu, KVM_SET_SREGS, &state->system_registers)) ||
        (error = kvm(vcpu, KVM_SET_XSAVE, state->xsave)) ||
        (state->xcrs.nr_xcrs && (error = kvm(vcpu, KVM_SET_XCRS, &state->xcrs))) ||
        (error = kvm(vcpu, KVM_SET_DEBUGREGS, &state->debug_registers)) ||
        (error = kvm(vcpu, KVM_SET_LAPIC, &state->lapic)) ||
        (error = msrs_restore(vcpu, first_vcpu, &state->msrs)))
        return error;
    return kvm(vcpu, KVM_SET_VCPU_EVENTS, &state->events);
}

int arch_save_vm(const struct machine *machine, struct arch_vm_state *state)
{
    int error = kvm(machine->vm, KVM_GET_CLOCK, &state->clock);
    for (uint32_t chip = 0; chip < KVM_NR_IRQCHIPS && !error; chip++) {
        state->chips[chip].chip_id = chip;
        error = kvm(machine->vm, KVM_GET_IRQCHIP, &state->chips[chip]);
    }
    return error;
}

/*
 * A vCPU that waits for a lock halts until it is kicked, and KVM does not save a kick that came
 * just before the halt. One too many does no harm, so each running vCPU gets one.
 */
static void kick_running_vcpus(const struct machine *machine)
{
    const uint32_t local_apics = 0xfee00000, kick = 3 << 8;
    for (unsigned i = 0; i < machine->vcpus.count && machine->vcpus.count > 1; i++) {
        struct kvm_mp_state activity;
        struct kvm_msi message = {.address_lo = local_apics | i << 12, .data = kick};
        if (kvm(machine->vcpus.each[i].fd, KVM_GET_MP_STATE, &activity) == 0 &&
            activity.mp_state == KVM_MP_STATE_RUNNABLE)
            kvm(machine->vm, KVM_SIGNAL_MSI, &message);
    }
}

/* Without the flags, the clock goes on from where it stopped instead of leaping to the present. */
int arch_restore_vm(const struct machine *machine, struct arch_vm_state *state)
{
    state->clock.flags = 0;
    int error = kvm(machine->vm, KVM_SET_CLOCK, &state->clock);
    for (uint32_t chip = 0; chip < KVM_NR_IRQCHIPS && !error; chip++)
        error = kvm(machine->vm, KVM_SET_IRQCHIP, &state->chips[chip]);
    kick_running_vcpus(machine);
    return error;
}
