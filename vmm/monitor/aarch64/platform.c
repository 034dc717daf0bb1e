/* What KVM is asked for: plain processors, their timers, a GIC, and PSCI as the only firmware. */
#include "arch.h"
#include "failure.h"
#include "gic.h"

/* KVM's default, and room for the largest guest. Some hosts have fewer, and must be told so. */
#define ADDRESS_BITS 40

/* Before Linux 4.20, KVM knew only its default. */
int arch_choose_vm_type(uint64_t memory_bytes)
{
    int bits = kvm(MONITOR_KVM_FD, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE);
    if (bits <= 0 || bits >= ADDRESS_BITS)
        return 0;
    uint64_t most = (UINT64_C(1) << bits) - (HIGH_RAM_ADDRESS - LOW_RAM_LIMIT);
    if (memory_bytes > most)
        return fail(ENOMEM, "this host's processor can give a guest at most %u GiB of memory",
                    (unsigned)(most >> 30));
    return KVM_VM_TYPE_ARM_IPA_SIZE(bits);
}

/* An access to a device that KVM cannot decode is then the guest's failure, and not KVM_RUN's. */
int arch_prepare_vm(int vm)
{
    return kvm(vm, KVM_ENABLE_CAP, &(struct kvm_enable_cap){.cap = KVM_CAP_ARM_NISV_TO_USER});
}

int arch_create_interrupt_controller(int vm)
{
    return gic_create(vm);
}

/*
 * A guest has only the features that are asked for here. So it has no nested virtualization or
 * performance counters, which would widen KVM's surface; no SVE, whose state would tie a snapshot
 * to one vector length; and no pointer authentication, whose keys every clone would share.
 *
 * KVM's other hypercalls, for entropy, stolen time and the host's clock, are on unless turned off.
 * Before Linux 5.19 they cannot be, and are left.
 */
int arch_prepare_vcpu(int vm, int vcpu)
{
    struct kvm_vcpu_init kind;
    int error = kvm(vm, KVM_ARM_PREFERRED_TARGET, &kind);
    if (error)
        return error;
    kind = (struct kvm_vcpu_init){.target = kind.target, .features = {1u << KVM_ARM_VCPU_PSCI_0_2}};
    if ((error = kvm(vcpu, KVM_ARM_VCPU_INIT, &kind)))
        return error;
    register_set(vcpu, KVM_REG_ARM_STD_BMAP, 0);
    register_set(vcpu, KVM_REG_ARM_STD_HYP_BMAP, 0);
    register_set(vcpu, KVM_REG_ARM_VENDOR_HYP_BMAP, 0);
    return 0;
}

int arch_finish_machine(const struct machine *machine)
{
    return gic_start(machine->interrupt_controller);
}

/* The GIC latches an edge as the line rises, and takes no notice of its fall. */
void arch_interrupt(int vm, uint32_t irq)
{
    struct kvm_irq_level high = {.irq = KVM_ARM_IRQ_TYPE_SPI << KVM_ARM_IRQ_TYPE_SHIFT | irq,
                                 .level = 1};
    kvm(vm, KVM_IRQ_LINE, &high);
}

bool arch_serve_exit(struct kvm_run *run)
{
    (void)run;
    return false;
}
