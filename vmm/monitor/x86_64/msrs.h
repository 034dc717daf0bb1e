/* The model-specific registers that a guest's state includes. */
#ifndef MAYFLY_MONITOR_MSRS_H
#define MAYFLY_MONITOR_MSRS_H

#include "arch_types.h"

/* Gives a vCPU the values that firmware would have left. */
int msrs_set_for_boot(int vcpu);

int msrs_save(int vcpu, struct msr_list *list);
int msrs_restore(int vcpu, struct msr_list *list);

#endif
