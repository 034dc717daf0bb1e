/* Answers the monitor's ioctls as KVM would. One that it has no rule for succeeds. */
#include "model_kvm.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

struct model model;

void model_reset(void)
{
    model = (struct model){.tsc_khz = 2000000, .host_tsc = 1000};
    for (int i = 0; i < MODEL_VCPUS; i++)
        model.vcpus[i].tsc_khz = model.tsc_khz;
}

static int get_msrs(const struct model_vcpu *vcpu, struct msr_list *list)
{
    uint32_t done = 0;
    for (; done < list->count && list->entries[done].index != model.unreadable_msr; done++) {
        struct kvm_msr_entry *entry = &list->entries[done];
        entry->data = entry->index == TSC ? model.host_tsc + vcpu->tsc_offset : entry->index;
    }
    return (int)done;
}

/* A value within a second of the last counter that was set means that counter's. */
static void set_counter(struct model_vcpu *vcpu, uint64_t value)
{
    uint64_t offset = value - model.host_tsc;
    if (llabs((long long)(offset - model.last_tsc_offset)) >= model.tsc_khz * 1000LL)
        model.last_tsc_offset = offset;
    vcpu->tsc_offset = model.last_tsc_offset;
}

static int set_msrs(struct model_vcpu *vcpu, const struct msr_list *list)
{
    uint32_t done = 0;
    vcpu->written.count = 0;
    for (; done < list->count && list->entries[done].index != model.unwritable_msr; done++) {
        vcpu->written.entries[vcpu->written.count++] = list->entries[done];
        if (list->entries[done].index == TSC)
            set_counter(vcpu, list->entries[done].data);
    }
    return (int)done;
}

/* Without scaling, a rate that is too high is accepted all the same. */
static int set_rate(struct model_vcpu *vcpu, uint32_t khz)
{
    if (!model.scales_tsc && khz < model.tsc_khz - model.tsc_khz / 4000)
        return -EINVAL;
    vcpu->tsc_khz = khz;
    return 0;
}

/* A kick is a message to one APIC by its number, in the mode that once meant a remote read. */
static int signal_message(const struct kvm_msi *message)
{
    const uint32_t remote_read = 3, is_logical = 1 << 2;
    uint32_t apic = message->address_lo >> 12 & 0xff, mode = message->data >> 8 & 7;
    if (apic >= MODEL_VCPUS || message->address_lo & is_logical || mode != remote_read)
        return 0;
    model.vcpus[apic].kicks++;
    return 1;
}

static int answer_for_vcpu(struct model_vcpu *vcpu, unsigned long request, void *argument)
{
    switch (request) {
    case KVM_SET_CPUID2:
        vcpu->cpuid = *(struct cpuid_table *)argument;
        return 0;
    case KVM_GET_MP_STATE:
        *(struct kvm_mp_state *)argument = vcpu->activity;
        return 0;
    case KVM_SET_MP_STATE:
        vcpu->activity = *(struct kvm_mp_state *)argument;
        return 0;
    case KVM_GET_MSRS:
        return get_msrs(vcpu, argument);
    case KVM_SET_MSRS:
        return set_msrs(vcpu, argument);
    case KVM_GET_TSC_KHZ:
        return (int)vcpu->tsc_khz;
    case KVM_SET_TSC_KHZ:
        return set_rate(vcpu, (uintptr_t)argument);
    default:
        return 0;
    }
}

static int answer(int fd, unsigned long request, void *argument)
{
    if (model.interruptions > 0) {
        model.interruptions--;
        return -EINTR;
    }
    if (fd >= VCPU_FD(0))
        return answer_for_vcpu(&model.vcpus[fd - VCPU_FD(0)], request, argument);
    if (request == KVM_SIGNAL_MSI)
        return signal_message(argument);
    if (request == KVM_GET_SUPPORTED_CPUID)
        *(struct cpuid_table *)argument = model.offered;
    return request == KVM_CHECK_EXTENSION && (uintptr_t)argument == KVM_CAP_TSC_CONTROL &&
           model.scales_tsc;
}

long syscall(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    int fd = va_arg(arguments, int);
    unsigned long request = va_arg(arguments, unsigned long);
    int result = answer(fd, request, va_arg(arguments, void *));
    va_end(arguments);
    errno = -result;
    return result < 0 ? -1 : result;
}
