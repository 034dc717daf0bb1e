/* A vCPU's registers: general, vector, system, timer and firmware. KVM gives each an ID. */
#ifndef MAYFLY_MONITOR_REGISTERS_H
#define MAYFLY_MONITOR_REGISTERS_H

#include <stdint.h>

/* Over twice as many as Linux 6.12 lists. */
#define MAX_SAVED_REGISTERS 768u

/* Part of the snapshot format. Without SVE, no register is wider than 128 bits. */
struct register_list {
    uint64_t count;
    struct saved_register {
        uint64_t id;
        uint64_t value[2];
    } entries[MAX_SAVED_REGISTERS];
};

/* For a register of 64 bits. */
int register_set(int vcpu, uint64_t id, uint64_t value);

int registers_save(int vcpu, struct register_list *list);
int registers_restore(int vcpu, const struct register_list *list);

#endif
