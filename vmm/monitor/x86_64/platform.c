/* The parts of a PC that this machine keeps: the APICs, which are KVM's, and nothing on any port.
 */
#include <libfdt.h>
#include <stdio.h>
#include <string.h>

#include "arch.h"
#include "cpuid.h"
#include "device_tree.h"
#include "failure.h"

#define IOAPIC_ADDRESS 0xfec00000
#define LAPIC_ADDRESS  0xfee00000
#define TSS_ADDRESS    0xfffbd000 /* three pages that older Intel processors need for real mode */

/* Not an IRQ_TYPE: Linux's x86 code has a numbering of its own. */
#define EDGE_RISING 3

/* The usual type is 0, which is also success. */
int arch_choose_vm_type(uint64_t memory_bytes)
{
    return cpuid_check_reach(memory_bytes);
}

/* Before Linux 5.18 there is no such capability, and CPUID alone hides the counters. */
int arch_prepare_vm(int vm)
{
    struct kvm_enable_cap no_pmu = {.cap = KVM_CAP_PMU_CAPABILITY, .args = {KVM_PMU_CAP_DISABLE}};
    kvm(vm, KVM_ENABLE_CAP, &no_pmu);
    return kvm(vm, KVM_SET_TSS_ADDR, TSS_ADDRESS);
}

int arch_prepare_vcpu(int vm, int vcpu)
{
    (void)vm;
    struct kvm_enable_cap only_shown = {.cap = KVM_CAP_ENFORCE_PV_FEATURE_CPUID, .args = {1}};
    if (kvm(vcpu, KVM_ENABLE_CAP, &only_shown))
        return fail(ENOSYS,
                    "this KVM cannot withhold features from a guest; use Linux 5.10 or later");
    return 0;
}

int arch_create_interrupt_controller(int vm)
{
    return kvm(vm, KVM_CREATE_IRQCHIP, 0);
}

int arch_finish_machine(const struct machine *machine)
{
    (void)machine;
    return 0;
}

void arch_interrupt(int vm, uint32_t irq)
{
    struct kvm_irq_level high = {.irq = irq, .level = 1}, low = {.irq = irq, .level = 0};
    kvm(vm, KVM_IRQ_LINE, &high);
    kvm(vm, KVM_IRQ_LINE, &low);
}

/* Every port reads as an empty socket does. KVM keeps the data within the vCPU's mapping. */
bool arch_serve_exit(struct kvm_run *run)
{
    if (run->exit_reason != KVM_EXIT_IO)
        return false;
    if (run->io.direction == KVM_EXIT_IO_IN)
        memset((char *)run + run->io.data_offset, 0xff, (size_t)run->io.size * run->io.count);
    return true;
}

static int describe_cpus(void *tree, unsigned cpus)
{
    int failed = fdt_begin_node(tree, "cpus") || fdt_property_u32(tree, "#address-cells", 1) ||
                 fdt_property_u32(tree, "#size-cells", 0);
    for (unsigned apic_id = 0; apic_id < cpus; apic_id++) {
        char name[16];
        snprintf(name, sizeof(name), "cpu@%x", apic_id);
        failed = failed || fdt_begin_node(tree, name) ||
                 fdt_property_string(tree, "device_type", "cpu") ||
                 fdt_property_u32(tree, "reg", apic_id) || fdt_end_node(tree);
    }
    return failed || fdt_end_node(tree);
}

/* Linux knows these controllers by the name of the first x86 chip to have a device tree. */
int arch_describe(void *tree, const struct machine *machine, const struct boot_plan *plan)
{
    (void)plan;
    return describe_cpus(tree, machine->vcpus.count) ||
           device_tree_begin_device(tree, "lapic", "intel,ce4100-lapic", LAPIC_ADDRESS) ||
           fdt_property(tree, "intel,virtual-wire-mode", "", 0) || fdt_end_node(tree) ||
           device_tree_begin_device(tree, "ioapic", "intel,ce4100-ioapic", IOAPIC_ADDRESS) ||
           fdt_property(tree, "interrupt-controller", "", 0) ||
           fdt_property_u32(tree, "#interrupt-cells", 2) ||
           fdt_property_u32(tree, "phandle", INTERRUPT_CONTROLLER_PHANDLE) || fdt_end_node(tree);
}

int arch_describe_interrupt(void *tree, uint32_t irq)
{
    fdt32_t cells[] = {cpu_to_fdt32(irq), cpu_to_fdt32(EDGE_RISING)};
    return fdt_property(tree, "interrupts", cells, sizeof(cells));
}
