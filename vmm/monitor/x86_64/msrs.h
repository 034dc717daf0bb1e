/* The model-specific registers that a guest's state includes. */
#ifndef MAYFLY_MONITOR_MSRS_H
#define MAYFLY_MONITOR_MSRS_H

#include "arch_types.h"

/* Gives a vCPU the values that firmware would have left. */
int msrs_set_for_boot(int vcpu, int first_vcpu);

int msrs_save(int vcpu, struct msr_list *list);

/* The first vCPU must come first, as the others take their cycle counter from it. */
int msrs_restore(int vcpu, int first_vcpu, struct msr_list *list);

#endif
