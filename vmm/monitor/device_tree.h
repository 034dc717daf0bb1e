/* The machine's only description of itself. There is no ACPI, MP table or PCI bus. */
#ifndef MAYFLY_MONITOR_DEVICE_TREE_H
#define MAYFLY_MONITOR_DEVICE_TREE_H

#include "machine.h"

#define INTERRUPT_CONTROLLER_PHANDLE 1

/* Builds the tree in `room` bytes. Returns its size, or a negative errno. */
int device_tree_build(const struct machine *machine, const struct boot_plan *plan, void *tree,
                      int room);

/* Opens the node NAME@ADDRESS of a device that fills one page. Returns as libfdt does. */
int device_tree_begin_device(void *tree, const char *name, const char *compatible,
                             uint64_t address);

#endif
