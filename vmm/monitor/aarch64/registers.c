/* Saves whichever registers KVM lists, so that a newer processor's are kept without being named. */
#include "registers.h"

#include <inttypes.h>
#include <linux/kvm.h>
#include <stdbool.h>
#include <string.h>

#include "failure.h"

static int transfer(int vcpu, bool is_write, uint64_t id, const void *value)
{
    struct kvm_one_reg one = {.id = id, .addr = (uintptr_t)value};
    return is_write ? kvm(vcpu, KVM_SET_ONE_REG, &one) : kvm(vcpu, KVM_GET_ONE_REG, &one);
}

int register_set(int vcpu, uint64_t id, uint64_t value)
{
    return transfer(vcpu, true, id, &value);
}

/* KVM moves as many bytes as the ID says. */
static bool fits(uint64_t id)
{
    return (id & KVM_REG_SIZE_MASK) <= KVM_REG_SIZE_U128;
}

/* Before Linux 6.3, these are of the core that asks, and so differ in a host with two kinds. */
static bool describes_a_cache(uint64_t id)
{
    const uint64_t group = 0x0fff0000, demultiplexed = 0x00110000;
    return (id & group) == demultiplexed;
}

/* One that KVM lists and then says it lacks is one that the guest cannot have used. */
int registers_save(int vcpu, struct register_list *list)
{
    struct {
        uint64_t count, ids[MAX_SAVED_REGISTERS];
    } listed = {.count = MAX_SAVED_REGISTERS}; /* a `struct kvm_reg_list` */
    int error = kvm(vcpu, KVM_GET_REG_LIST, &listed);
    if (error == -E2BIG)
        return fail(ENOTSUP, "this host's vCPUs have more registers than a snapshot has room for");
    if (error)
        return error;

    list->count = 0;
    for (const uint64_t *id = listed.ids; id < listed.ids + listed.count; id++) {
        if (!fits(*id))
            return fail(ENOTSUP, "the register %#" PRIx64 " is too wide for a snapshot", *id);
        if (describes_a_cache(*id))
            continue;
        struct saved_register saved = {.id = *id};
        if (!(error = transfer(vcpu, false, saved.id, saved.value)))
            list->entries[list->count++] = saved;
        else if (error != -ENOENT)
            return error;
    }
    return 0;
}

/* KVM refuses a write to some registers that it lists. That is no loss if they are right as is. */
int registers_restore(int vcpu, const struct register_list *list)
{
    if (list->count > MAX_SAVED_REGISTERS)
        return fail(EBADMSG, "the snapshot has a vCPU in an impossible state");
    for (uint64_t i = 0; i < list->count; i++) {
        const struct saved_register *saved = &list->entries[i];
        if (!fits(saved->id))
            return fail(EBADMSG, "the snapshot has a vCPU in an impossible state");
        if (transfer(vcpu, true, saved->id, saved->value) == 0)
            continue;
        uint64_t here[2] = {0};
        int error = transfer(vcpu, false, saved->id, here);
        if ((error && error != -ENOENT) || memcmp(here, saved->value, sizeof(here)) != 0)
            return fail(ENOTSUP, "this host refuses the guest's register %#" PRIx64, saved->id);
    }
    return 0;
}
