/* Creates the GIC, and moves its registers to and from a snapshot. Names are those of Arm IHI 0069.
 */
#include "gic.h"

#include <stdbool.h>

#include "failure.h"

#define INTERRUPTS 64

#define DISTRIBUTOR   KVM_DEV_ARM_VGIC_GRP_DIST_REGS
#define REDISTRIBUTOR KVM_DEV_ARM_VGIC_GRP_REDIST_REGS
#define INTERFACE     KVM_DEV_ARM_VGIC_GRP_CPU_SYSREGS

#define GICR_ICENABLER0 0x10180

/* A system register's number, as an instruction encodes it. */
#define ICC(crn, crm, op2) (3u << 14 | (crn) << 7 | (crm) << 3 | (op2))

struct span {
    uint32_t group, first, count;
    uint32_t priority_bits; /* it exists only if the processor has at least this many */
};

/*
 * In the order of restoring. KVM queues an interrupt as it becomes pending or active, so by then
 * it must be enabled and routed. The timers' lines are not kept: KVM works them out from the
 * timers.
 */
/* clang-format off */
static const struct span shared[] = {
    {DISTRIBUTOR, 0x0008,  1, 0}, /* GICD_IIDR, which chooses how the rest behave */
    {DISTRIBUTOR, 0x0000,  1, 0}, /* GICD_CTLR */
    {DISTRIBUTOR, 0x0084,  1, 0}, /* GICD_IGROUPR1 */
    {DISTRIBUTOR, 0x6100, 64, 0}, /* GICD_IROUTER32 to 63, in halves */
    {DISTRIBUTOR, 0x0420,  8, 0}, /* GICD_IPRIORITYR8 to 15 */
    {DISTRIBUTOR, 0x0c08,  2, 0}, /* GICD_ICFGR2 and 3 */
    {DISTRIBUTOR, 0x0104,  1, 0}, /* GICD_ISENABLER1 */
    {DISTRIBUTOR, 0x0204,  1, 0}, /* GICD_ISPENDR1 */
    {DISTRIBUTOR, 0x0304,  1, 0}, /* GICD_ISACTIVER1 */
    {0},
};

static const struct span private[] = {
    {INTERFACE, ICC(12, 12, 4), 1, 0}, /* ICC_CTLR_EL1, which counts the priority bits */
    {INTERFACE, ICC( 4,  6, 0), 1, 0}, /* ICC_PMR_EL1 */
    {INTERFACE, ICC(12,  8, 3), 2, 0}, /* ICC_BPR0_EL1, ICC_AP0R0_EL1 */
    {INTERFACE, ICC(12,  8, 5), 1, 6}, /* ICC_AP0R1_EL1 */
    {INTERFACE, ICC(12,  8, 6), 2, 7}, /* ICC_AP0R2_EL1 and 3 */
    {INTERFACE, ICC(12,  9, 0), 1, 0}, /* ICC_AP1R0_EL1 */
    {INTERFACE, ICC(12,  9, 1), 1, 6}, /* ICC_AP1R1_EL1 */
    {INTERFACE, ICC(12,  9, 2), 2, 7}, /* ICC_AP1R2_EL1 and 3 */
    {INTERFACE, ICC(12, 12, 3), 1, 0}, /* ICC_BPR1_EL1 */
    {INTERFACE, ICC(12, 12, 6), 2, 0}, /* ICC_IGRPEN0_EL1 and 1 */
    {REDISTRIBUTOR, 0x10080,    1, 0}, /* GICR_IGROUPR0 */
    {REDISTRIBUTOR, 0x10400,    8, 0}, /* GICR_IPRIORITYR0 to 7 */
    {REDISTRIBUTOR, 0x10c00,    2, 0}, /* GICR_ICFGR0 and 1 */
    {REDISTRIBUTOR, 0x10100,    1, 0}, /* GICR_ISENABLER0 */
    {REDISTRIBUTOR, 0x10200,    1, 0}, /* GICR_ISPENDR0 */
    {REDISTRIBUTOR, 0x10300,    1, 0}, /* GICR_ISACTIVER0 */
    {0},
};
/* clang-format on */

/* Most attributes have 32 bits, which on a little-endian host are the low half of `value`. */
static int transfer(int gic, bool is_write, uint32_t group, uint64_t which, uint64_t *value)
{
    struct kvm_device_attr attribute = {.group = group, .attr = which, .addr = (uintptr_t)value};
    return is_write ? kvm(gic, KVM_SET_DEVICE_ATTR, &attribute)
                    : kvm(gic, KVM_GET_DEVICE_ATTR, &attribute);
}

static int set(int gic, uint32_t group, uint64_t which, uint64_t value)
{
    return transfer(gic, true, group, which, &value);
}

int gic_create(int vm)
{
    struct kvm_create_device device = {.type = KVM_DEV_TYPE_ARM_VGIC_V3};
    int error = kvm(vm, KVM_CREATE_DEVICE, &device);
    if (error == -ENODEV)
        return fail(ENODEV, "this host's interrupt controller is not a GICv3, which guests need");
    if (error)
        return error;
    const int gic = (int)device.fd, address = KVM_DEV_ARM_VGIC_GRP_ADDR;
    if ((error = set(gic, address, KVM_VGIC_V3_ADDR_TYPE_DIST, DISTRIBUTOR_ADDRESS)) ||
        (error = set(gic, address, KVM_VGIC_V3_ADDR_TYPE_REDIST, REDISTRIBUTORS_ADDRESS)) ||
        (error = set(gic, KVM_DEV_ARM_VGIC_GRP_NR_IRQS, 0, INTERRUPTS)))
        return error;
    return gic;
}

int gic_start(int gic)
{
    return set(gic, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, 0);
}

static uint64_t of_vcpu(unsigned vcpu, uint32_t number)
{
    return (uint64_t)affinity_of(vcpu) << KVM_DEV_ARM_VGIC_V3_MPIDR_SHIFT | number;
}

static unsigned priority_bits_in(uint64_t interface_control)
{
    unsigned bits = (interface_control >> 8 & 7) + 1;
    return bits == 8 ? 5 : bits; /* for 8, KVM has no more registers than for 5 */
}

static int transfer_all(int gic, bool is_write, unsigned vcpu, const struct span *span,
                        uint64_t *values)
{
    int error = 0;
    for (uint64_t *next = values; span->count; next += span->count, span++) {
        if (span->priority_bits > priority_bits_in(values[0]))
            continue;
        uint32_t step = span->group == INTERFACE ? 1 : sizeof(uint32_t);
        for (uint32_t i = 0; i < span->count && !error; i++)
            error = transfer(gic, is_write, span->group, of_vcpu(vcpu, span->first + i * step),
                             &next[i]);
    }
    return error;
}

int gic_save(int gic, unsigned cpus, struct arch_vm_state *state)
{
    int error = transfer_all(gic, false, 0, shared, state->distributor);
    for (unsigned vcpu = 0; vcpu < cpus && !error; vcpu++)
        error = transfer_all(gic, false, vcpu, private, state->processors[vcpu]);
    return error;
}

/* A new processor has its SGIs enabled, and the register that is saved can only enable more. */
int gic_restore(int gic, unsigned cpus, struct arch_vm_state *state)
{
    int error = transfer_all(gic, true, 0, shared, state->distributor);
    for (unsigned vcpu = 0; vcpu < cpus && !error; vcpu++) {
        if (!(error = set(gic, REDISTRIBUTOR, of_vcpu(vcpu, GICR_ICENABLER0), UINT32_MAX)))
            error = transfer_all(gic, true, vcpu, private, state->processors[vcpu]);
    }
    return error;
}
