/* Which host a monitor runs on: this one, or the emulated one. */
#ifndef MAYFLY_LIB_ACCEL_H
#define MAYFLY_LIB_ACCEL_H

#include "arch.h"
#include "mayfly.h"

#define NO_EMULATED_HOST "only x86-64 has an emulated host"

/* Looks, and runs no guest, so it cannot hang. The message has the cause and the cure. */
int accel_probe_kvm(void);

/* Gives MAYFLY_ACCEL_KVM or MAYFLY_ACCEL_EMULATED, or a negative errno. */
int accel_choose(enum mayfly_accel wanted);

const char *accel_name(enum mayfly_accel accel);

/* Names the processor that a guest would see, in enough detail to tell if a snapshot will run. */
void accel_describe_processor(enum mayfly_accel accel, char name[PROCESSOR_NAME_MAX]);

#endif
