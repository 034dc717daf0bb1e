/*
 * The processors, each with a thread of its own.
 *
 * Call order: start, and the threads confine themselves while the machine is built; create; prime,
 * once their state is set; await their parking; then resume and pause at will, always from the same
 * thread.
 */
#ifndef MAYFLY_MONITOR_VCPUS_H
#define MAYFLY_MONITOR_VCPUS_H

#include <linux/kvm.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "bus.h"

struct vcpu {
    int fd;
    struct kvm_run *run; /* its `immediate_exit` is the request to pause */
    pid_t thread;
    struct vcpus *all;
};

struct vcpus {
    unsigned count;
    pid_t process;
    struct bus *bus;
    atomic_uint parked;  /* how many threads are paused */
    atomic_uint resumes; /* a parked thread waits for this to change */
    struct vcpu each[MONITOR_MAX_CPUS];
};

int vcpus_start(struct vcpus *vcpus, struct bus *bus, unsigned count);
int vcpus_create(struct vcpus *vcpus, int vm);
void vcpus_prime(struct vcpus *vcpus);
void vcpus_await_parking(struct vcpus *vcpus);

/* Returns when no instruction is half done and no device is at work for a vCPU. */
void vcpus_pause(struct vcpus *vcpus);
void vcpus_resume(struct vcpus *vcpus);

#endif
