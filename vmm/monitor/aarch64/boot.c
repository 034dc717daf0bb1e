/* Linux's arm64 boot protocol: the kernel starts with its MMU off and a device tree in x0. */
#include <libfdt.h>
#include <stdio.h>
#include <sys/random.h>

#include "arch.h"
#include "device_tree.h"
#include "failure.h"

#define TREE_ADDRESS 0x10000u
#define TREE_ROOM    (16 << 10)

/* The distributor has one of these, and each redistributor two. */
#define GIC_FRAME_SIZE 0x10000u

#define CORE_REGISTER(name)                                                                        \
    (KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | KVM_REG_ARM_CORE_REG(regs.name))

/* An interrupt in the tree is a kind, a number counted from that kind's first, and a trigger. */
#define INTERRUPT(kind, number, trigger)                                                           \
    cpu_to_fdt32(kind), cpu_to_fdt32(number), cpu_to_fdt32(trigger)
#define SHARED      0
#define PRIVATE     1
#define EDGE_RISING 1
#define LEVEL_HIGH  4

static int describe_memory(void *tree, const struct guest_memory *memory)
{
    const struct guest_region *low = &memory->regions[0], *high = &memory->regions[1];
    fdt64_t places[] = {cpu_to_fdt64(low->address), cpu_to_fdt64(low->size),
                        cpu_to_fdt64(high->address), cpu_to_fdt64(high->size)};
    return fdt_begin_node(tree, "memory@0") || fdt_property_string(tree, "device_type", "memory") ||
           fdt_property(tree, "reg", places, sizeof(places) / (high->size ? 1 : 2)) ||
           fdt_end_node(tree);
}

/* Many of these processors have no instruction for entropy. Init reseeds each clone regardless. */
static int describe_plan(void *tree, const struct boot_plan *plan)
{
    uint8_t seed[32];
    bool has_seed = getrandom(seed, sizeof(seed), GRND_NONBLOCK) == sizeof(seed);
    uint64_t start = plan->initramfs_address, end = start + plan->initramfs_size;
    return fdt_begin_node(tree, "chosen") ||
           fdt_property_string(tree, "bootargs", plan->command_line) ||
           (has_seed && fdt_property(tree, "rng-seed", seed, sizeof(seed))) ||
           (start < end && (fdt_property_u64(tree, "linux,initrd-start", start) ||
                            fdt_property_u64(tree, "linux,initrd-end", end))) ||
           fdt_end_node(tree);
}

static int describe_cpus(void *tree, unsigned cpus)
{
    int failed = fdt_begin_node(tree, "cpus") || fdt_property_u32(tree, "#address-cells", 1) ||
                 fdt_property_u32(tree, "#size-cells", 0);
    for (unsigned i = 0; i < cpus; i++) {
        char name[16];
        snprintf(name, sizeof(name), "cpu@%x", affinity_of(i));
        failed = failed || fdt_begin_node(tree, name) ||
                 fdt_property_string(tree, "device_type", "cpu") ||
                 fdt_property_string(tree, "compatible", "arm,armv8") ||
                 fdt_property_string(tree, "enable-method", "psci") ||
                 fdt_property_u32(tree, "reg", affinity_of(i)) || fdt_end_node(tree);
    }
    return failed || fdt_end_node(tree) || fdt_begin_node(tree, "psci") ||
           fdt_property_string(tree, "compatible", "arm,psci-0.2") ||
           fdt_property_string(tree, "method", "hvc") || fdt_end_node(tree);
}

static int describe_gic(void *tree, uint64_t cpus)
{
    fdt64_t places[] = {cpu_to_fdt64(DISTRIBUTOR_ADDRESS), cpu_to_fdt64(GIC_FRAME_SIZE),
                        cpu_to_fdt64(REDISTRIBUTORS_ADDRESS),
                        cpu_to_fdt64(cpus * 2 * GIC_FRAME_SIZE)};
    return fdt_begin_node(tree, "gic") || fdt_property_string(tree, "compatible", "arm,gic-v3") ||
           fdt_property(tree, "reg", places, sizeof(places)) ||
           fdt_property(tree, "interrupt-controller", "", 0) ||
           fdt_property_u32(tree, "#interrupt-cells", 3) ||
           fdt_property_u32(tree, "phandle", INTERRUPT_CONTROLLER_PHANDLE) || fdt_end_node(tree);
}

/* KVM's own numbers for the secure, physical, virtual and hypervisor timers. Linux uses the third.
 */
static int describe_timer(void *tree)
{
    fdt32_t cells[] = {INTERRUPT(PRIVATE, 13, LEVEL_HIGH), INTERRUPT(PRIVATE, 14, LEVEL_HIGH),
                       INTERRUPT(PRIVATE, 11, LEVEL_HIGH), INTERRUPT(PRIVATE, 10, LEVEL_HIGH)};
    return fdt_begin_node(tree, "timer") ||
           fdt_property_string(tree, "compatible", "arm,armv8-timer") ||
           fdt_property(tree, "interrupts", cells, sizeof(cells)) ||
           fdt_property(tree, "always-on", "", 0) || fdt_end_node(tree);
}

int arch_describe(void *tree, const struct machine *machine, const struct boot_plan *plan)
{
    return describe_memory(tree, &machine->ram.guest) || describe_plan(tree, plan) ||
           describe_cpus(tree, machine->vcpus.count) || describe_gic(tree, machine->vcpus.count) ||
           describe_timer(tree);
}

int arch_describe_interrupt(void *tree, uint32_t irq)
{
    fdt32_t cells[] = {INTERRUPT(SHARED, irq - FIRST_DEVICE_IRQ, EDGE_RISING)};
    return fdt_property(tree, "interrupts", cells, sizeof(cells));
}

/* A new vCPU is already at EL1 with interrupts masked. The first starts the others, by PSCI. */
int arch_boot(const struct machine *machine, const struct boot_plan *plan)
{
    void *tree = guest_translate_to_write(&machine->ram.guest, TREE_ADDRESS, TREE_ROOM);
    if (!tree)
        return fail(ENOMEM, "the guest has too little memory to boot");
    int size = device_tree_build(machine, plan, tree, TREE_ROOM);
    if (size < 0)
        return size;

    const struct vcpu *vcpus = machine->vcpus.each;
    int error = register_set(vcpus[0].fd, CORE_REGISTER(pc), plan->entry);
    if (!error)
        error = register_set(vcpus[0].fd, CORE_REGISTER(regs[0]), TREE_ADDRESS);
    for (unsigned i = 1; i < machine->vcpus.count && !error; i++)
        error = kvm(vcpus[i].fd, KVM_SET_MP_STATE, &(struct kvm_mp_state){KVM_MP_STATE_STOPPED});
    return error;
}
