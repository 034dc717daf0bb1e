/* Describes the devices. libfdt's calls return 0 for success, so they are chained with ||. */
#include "device_tree.h"

#include <inttypes.h>
#include <libfdt.h>
#include <stdio.h>

#include "arch.h"
#include "failure.h"

#define UART_CLOCK_HZ 1843200

int device_tree_begin_device(void *tree, const char *name, const char *compatible, uint64_t address)
{
    char node[48];
    snprintf(node, sizeof(node), "%s@%" PRIx64, name, address);
    fdt64_t place[] = {cpu_to_fdt64(address), cpu_to_fdt64(BUS_PAGE_SIZE)};
    return fdt_begin_node(tree, node) || fdt_property_string(tree, "compatible", compatible) ||
           fdt_property(tree, "reg", place, sizeof(place));
}

static int describe_devices(void *tree, const struct bus *bus)
{
    int failed = device_tree_begin_device(tree, "serial", "ns16550a", DEVICES_ADDRESS) ||
                 fdt_property_u32(tree, "clock-frequency", UART_CLOCK_HZ) ||
                 fdt_property_u32(tree, "fifo-size", CONSOLE_SIZE) || fdt_end_node(tree);
    for (const struct slot *slot = bus->slots; slot < bus->slots + bus->slot_count; slot++)
        failed = failed || device_tree_begin_device(tree, "virtio", "virtio,mmio", slot->address) ||
                 arch_describe_interrupt(tree, slot->irq) ||
                 fdt_property(tree, "dma-coherent", "", 0) || fdt_end_node(tree);
    return failed;
}

int device_tree_build(const struct machine *machine, const struct boot_plan *plan, void *tree,
                      int room)
{
    /* Without a `compatible` at the root, Linux on x86 skips the processors without a word. */
    if (fdt_create(tree, room) || fdt_finish_reservemap(tree) || fdt_begin_node(tree, "") ||
        fdt_property_string(tree, "compatible", "mayfly,microvm") ||
        fdt_property_u32(tree, "#address-cells", 2) || fdt_property_u32(tree, "#size-cells", 2) ||
        fdt_property_u32(tree, "interrupt-parent", INTERRUPT_CONTROLLER_PHANDLE) ||
        arch_describe(tree, machine, plan) || describe_devices(tree, &machine->bus) ||
        fdt_end_node(tree) || fdt_finish(tree))
        return fail(ENOSPC, "the device tree does not fit its place");
    return (int)fdt_totalsize(tree);
}
