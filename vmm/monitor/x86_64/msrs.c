/* KVM takes MSRs in lists, stops at the first that it refuses, and returns how many it did. */
#include "msrs.h"

#include <asm/kvm_para.h>
#include <string.h>

#include "failure.h"

#define MSR_TSC           0x10
#define MSR_MISC_ENABLE   0x1a0
#define MSR_MTRR_DEF_TYPE 0x2ff

/* In the order of restoring: the counter must be right before a deadline on it is set. */
static const uint32_t saved[] = {
    0x174,      /* SYSENTER_CS */
    0x175,      /* SYSENTER_ESP */
    0x176,      /* SYSENTER_EIP */
    0xc0000081, /* STAR */
    0xc0000082, /* LSTAR */
    0xc0000083, /* CSTAR */
    0xc0000084, /* SYSCALL_MASK */
    0xc0000102, /* KERNEL_GS_BASE */
    0xc0000103, /* TSC_AUX */
    0x48,       /* SPEC_CTRL */
    0xc001011f, /* VIRT_SPEC_CTRL */
    0xc0010015, /* HWCR */
    0x122,      /* TSX_CTRL */
    0x140,      /* MISC_FEATURES_ENABLES */
    0x277,      /* PAT */
    0xda0,      /* XSS */
    MSR_MISC_ENABLE,
    MSR_MTRR_DEF_TYPE,
    MSR_TSC,
    0x3b,  /* TSC_ADJUST */
    0x6e0, /* TSC_DEADLINE */
    MSR_KVM_SYSTEM_TIME_NEW,
    MSR_KVM_PV_EOI_EN,
};

static void drop(struct msr_list *list, uint32_t index)
{
    list->count--;
    memmove(&list->entries[index], &list->entries[index + 1],
            (list->count - index) * sizeof(list->entries[0]));
}

/* A register that this host lacks is one that the guest cannot have used. */
int msrs_save(int vcpu, struct msr_list *list)
{
    list->count = sizeof(saved) / sizeof(saved[0]);
    for (uint32_t i = 0; i < list->count; i++)
        list->entries[i] = (struct kvm_msr_entry){.index = saved[i]};
    int done;
    while ((done = kvm(vcpu, KVM_GET_MSRS, list)) >= 0 && (uint32_t)done < list->count)
        drop(list, done);
    return done < 0 ? done : 0;
}

/*
 * KVM puts a counter in step with the last that was set only if the two are within a second. Those
 * in a snapshot may not be, as saving and restoring can both stall between one vCPU and the next.
 */
static int follow_counter(int first_vcpu, struct msr_list *list)
{
    struct msr_list now = {.count = 1, .entries = {{.index = MSR_TSC}}};
    if (kvm(first_vcpu, KVM_GET_MSRS, &now) != 1)
        return fail(EIO, "cannot read the guest's cycle counter");
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->entries[i].index == MSR_TSC)
            list->entries[i] = now.entries[0];
    }
    return 0;
}

int msrs_restore(int vcpu, int first_vcpu, struct msr_list *list)
{
    int done, error = vcpu == first_vcpu ? 0 : follow_counter(first_vcpu, list);
    if (error)
        return error;
    while ((done = kvm(vcpu, KVM_SET_MSRS, list)) >= 0 && (uint32_t)done < list->count) {
        if (list->entries[done].data != 0)
            return fail(ENOTSUP, "this host refuses the guest's MSR %#x",
                        list->entries[done].index);
        drop(list, done);
    }
    return done < 0 ? done : 0;
}

/*
 * The counter starts high. Before Linux 6.7, KVM takes a value within a second of zero as a wish
 * to synchronise, and a clone of a young guest would find that time had gone backwards.
 */
int msrs_set_for_boot(int vcpu, int first_vcpu)
{
    const uint64_t fast_strings = 1, enabled_write_back = 0x806;
    struct msr_list list = {
        .count = 3,
        .entries = {{.index = MSR_MISC_ENABLE, .data = fast_strings},
                    {.index = MSR_MTRR_DEF_TYPE, .data = enabled_write_back},
                    {.index = MSR_TSC, .data = UINT64_C(1) << 36}},
    };
    return msrs_restore(vcpu, first_vcpu, &list);
}
