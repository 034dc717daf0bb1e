/* The interrupt controller: KVM's GICv3, with one word of shared interrupts and no ITS. */
#ifndef MAYFLY_MONITOR_GIC_H
#define MAYFLY_MONITOR_GIC_H

#include "arch_types.h"

/* Returns its descriptor. Start it once every vCPU exists. */
int gic_create(int vm);
int gic_start(int gic);

int gic_save(int gic, unsigned cpus, struct arch_vm_state *state);
int gic_restore(int gic, unsigned cpus, struct arch_vm_state *state);

#endif
