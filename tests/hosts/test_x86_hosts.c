/* The monitor on processors and kernels that no emulator here can play. */
#include "model_kvm.h"
#include "unit.h"
#include "vmm/monitor/arch.h"
#include "vmm/monitor/failure.h"
#include "vmm/monitor/x86_64/cpuid.h"
#include "vmm/monitor/x86_64/msrs.h"

#define GIB(count)   ((uint64_t)(count) << 30)
#define BIT(n)       (1u << (n))
#define SPEC_CTRL    0x48
#define TSC_DEADLINE 0x6e0

/* --- CPUID --- */

static void offer(uint32_t leaf, uint32_t subleaf, uint32_t eax)
{
    model.offered.entries[model.offered.count++] = (struct kvm_cpuid_entry2){
        .function = leaf, .index = subleaf, .eax = eax, .ebx = ~0u, .ecx = ~0u, .edx = ~0u};
}

/* A processor with every feature that there is, or will be. */
static void boot_on_everything(void)
{
    static const uint32_t leaves[] = {0x1,        0x4,        0x7,       0xb,        0xd,
                                      0x1d,       0x1e,       0x1f,      0x80000001, 0x80000007,
                                      0x80000008, 0x8000001d, 0x8000001e};
    model_reset();
    for (size_t i = 0; i < 2 * COUNT(leaves); i++)
        offer(leaves[i / 2], i % 2, ~0u);
    struct vcpus vcpus = {.count = MODEL_VCPUS};
    for (int i = 0; i < MODEL_VCPUS; i++)
        vcpus.each[i].fd = VCPU_FD(i);
    assert_int_equal(cpuid_set(&vcpus), 0);
}

static struct kvm_cpuid_entry2 shown(int vcpu, uint32_t leaf, uint32_t subleaf)
{
    const struct cpuid_table *table = &model.vcpus[vcpu].cpuid;
    uint32_t i = 0;
    while (i < table->count &&
           (table->entries[i].function != leaf || table->entries[i].index != subleaf))
        i++;
    assert_true(i < table->count);
    return table->entries[i];
}

TEST(every_register_that_a_guest_can_turn_on_fits_in_a_snapshot)
{
    /* Where each ends in XSAVE's standard form on Intel's processors. AMD's are no later. */
    static const size_t ends[64] = {
        [0] = 576,  [1] = 576,  [2] = 832,  [3] = 1024,  [4] = 1088,  [5] = 1152,
        [6] = 1664, [7] = 2688, [9] = 2696, [17] = 2816, [18] = 11008};
    boot_on_everything();
    uint64_t allowed = (uint64_t)shown(0, 0xd, 0).edx << 32 | shown(0, 0xd, 0).eax;
    for (int bit = 0; bit < 64; bit++) {
        if (allowed >> bit & 1)
            assert_in_range(ends[bit], 1, sizeof(((struct arch_vcpu_state *)0)->xsave));
    }
    /* KVM_GET_XSAVE leaves out the supervisor's components, such as CET's. */
    assert_int_equal(shown(0, 0xd, 1).ecx | shown(0, 0xd, 1).edx, 0);
}

TEST(avx512_and_protection_keys_are_shown_with_their_state)
{
    boot_on_everything();
    assert_true(shown(0, 0x7, 0).ebx & BIT(16));
    assert_int_equal(shown(0, 0xd, 0).eax & 0xe7, 0xe7);
    assert_true(shown(0, 0x7, 0).ecx & BIT(3));
    assert_true(shown(0, 0xd, 0).eax & BIT(9));
}

TEST(no_feature_is_shown_without_its_state)
{
    boot_on_everything();
    struct kvm_cpuid_entry2 first = shown(0, 0x7, 0), second = shown(0, 0x7, 1);
    const uint32_t mpx = BIT(14), shadow_stack = BIT(7), branch_tracking = BIT(20), apx = BIT(21);
    assert_false(first.ebx & mpx || first.ecx & shadow_stack || first.edx & branch_tracking);
    assert_false(second.edx & apx);

    /* Linux 6.1 offers one of AMX's two components, and XSETBV faults on one without the other. */
    assert_false(shown(0, 0xd, 0).eax & (BIT(17) | BIT(18)) || shown(0, 0xd, 1).eax & BIT(4));
    assert_false(first.edx & (BIT(22) | BIT(24) | BIT(25)) || second.eax & BIT(21));
    assert_false(shown(0, 0x1d, 0).eax || shown(0, 0x1d, 1).ebx || shown(0, 0x1e, 0).ebx);
}

TEST(the_guest_is_not_told_that_it_can_trust_the_cycle_counter)
{
    boot_on_everything();
    assert_false(shown(0, 0x80000007, 0).edx & BIT(8));
}

TEST(each_vcpu_is_a_package_of_its_own_whatever_the_host_has)
{
    boot_on_everything();
    for (int i = 0; i < MODEL_VCPUS; i++) {
        assert_int_equal(shown(i, 0x1, 0).ebx >> 16, i << 8 | 1);
        assert_int_equal(shown(i, 0xb, 1).edx, i);
        assert_int_equal(shown(i, 0x1f, 0).edx, i);
        assert_false(shown(i, 0xb, 0).ebx || shown(i, 0x1f, 1).ebx);
        assert_false(shown(i, 0x4, 1).eax >> 14 || shown(i, 0x8000001d, 1).eax >> 14);
        assert_false(shown(i, 0x80000008, 0).ecx || shown(i, 0x8000001e, 0).ebx);
        assert_false(shown(i, 0x7, 0).edx & BIT(15));
    }
}

TEST(memory_beyond_the_address_lines_is_refused_by_name)
{
    model_reset();
    offer(0x80000008, 0, 48 << 8 | 36);
    assert_int_equal(cpuid_check_reach(GIB(63)), 0);
    assert_int_equal(cpuid_check_reach(GIB(63) + (1 << 20)), -ERANGE);
    assert_says(failure_message(), "can address 63 GiB");

    model_reset();
    offer(0x80000008, 0, 57 << 8 | 39);
    assert_int_equal(cpuid_check_reach(MONITOR_MAX_MEMORY), 0);
}

/* --- MSRs --- */

static int position(const struct msr_list *list, uint32_t index)
{
    int at = (int)list->count - 1;
    while (at >= 0 && list->entries[at].index != index)
        at--;
    return at;
}

TEST(any_msr_may_be_missing_and_those_after_it_are_still_saved)
{
    struct msr_list all, some;
    model_reset();
    assert_int_equal(msrs_save(VCPU_FD(0), &all), 0);
    assert_in_range(position(&all, TSC), 0, position(&all, TSC_DEADLINE) - 1);
    for (uint32_t i = 0; i < all.count; i++) {
        model.unreadable_msr = all.entries[i].index;
        assert_int_equal(msrs_save(VCPU_FD(0), &some), 0);
        assert_int_equal(some.count, all.count - 1);
        for (uint32_t j = 0; j < some.count; j++)
            assert_memory_equal(&some.entries[j], &all.entries[j + (j >= i)], sizeof(*all.entries));
    }
}

TEST(an_msr_that_reads_but_is_refused_matters_only_if_the_guest_set_it)
{
    struct msr_list list;
    model_reset();
    model.unwritable_msr = SPEC_CTRL;
    assert_int_equal(msrs_save(VCPU_FD(0), &list), 0);
    uint32_t count = list.count;
    assert_int_equal(msrs_restore(VCPU_FD(0), VCPU_FD(0), &list), -ENOTSUP);
    assert_says(failure_message(), "MSR 0x48");

    list.entries[position(&list, SPEC_CTRL)].data = 0;
    assert_int_equal(msrs_restore(VCPU_FD(0), VCPU_FD(0), &list), 0);
    assert_int_equal(model.vcpus[0].written.count, count - 1);
}

/* --- Time --- */

#define MINUTE (UINT64_C(60) * 2000000 * 1000)

static void assert_counters_agree(void)
{
    for (int i = 1; i < MODEL_VCPUS; i++)
        assert_int_equal(model.vcpus[i].tsc_offset, model.vcpus[0].tsc_offset);
}

TEST(counters_agree_though_a_boot_stalls_between_vcpus)
{
    model_reset();
    for (int i = 0; i < MODEL_VCPUS; i++, model.host_tsc += MINUTE)
        assert_int_equal(msrs_set_for_boot(VCPU_FD(i), VCPU_FD(0)), 0);
    assert_counters_agree();
}

TEST(counters_agree_and_go_on_though_a_save_stalls_between_vcpus)
{
    static struct arch_vcpu_state states[MODEL_VCPUS];
    model_reset();
    for (int i = 0; i < MODEL_VCPUS; i++) {
        model.host_tsc += MINUTE;
        assert_int_equal(arch_save_vcpu(VCPU_FD(i), &states[i]), 0);
    }
    model_reset();
    for (int i = 0; i < MODEL_VCPUS; i++)
        assert_int_equal(arch_restore_vcpu(VCPU_FD(i), VCPU_FD(0), &states[i]), 0);
    assert_counters_agree();
    assert_int_equal(model.vcpus[0].tsc_offset, MINUTE);
}

static int restore_at(uint32_t khz, bool host_scales)
{
    model_reset();
    model.scales_tsc = host_scales;
    struct arch_vcpu_state state = {.tsc_khz = khz};
    int error = arch_restore_vcpu(VCPU_FD(0), VCPU_FD(0), &state);
    assert_true(error || model.vcpus[0].tsc_khz == khz);
    return error;
}

TEST(a_rate_that_differs_by_a_reboot_is_kept)
{
    assert_int_equal(restore_at(2000000 - 400, false), 0);
    assert_int_equal(restore_at(2000000 + 400, false), 0);
}

TEST(any_other_rate_needs_a_processor_that_scales)
{
    static const uint32_t rates[] = {1500000, 2000000 - 600, 2000000 + 600, 3000000};
    for (size_t i = 0; i < COUNT(rates); i++) {
        assert_int_equal(restore_at(rates[i], true), 0);
        assert_int_equal(restore_at(rates[i], false), -ENOTSUP);
        assert_says(failure_message(), "this host's runs at 2000000");
    }
}

/* --- Locks --- */

/* One that was kicked as it was about to halt is saved as running, with no trace of the kick. */
TEST(a_restored_vcpu_is_kicked_if_it_was_running_and_otherwise_left_alone)
{
    static const uint32_t idle[] = {KVM_MP_STATE_HALTED, KVM_MP_STATE_UNINITIALIZED};
    static struct machine machine = {.vcpus.count = MODEL_VCPUS};
    for (unsigned running = 0; running < 1u << MODEL_VCPUS; running++) {
        model_reset();
        for (int i = 0; i < MODEL_VCPUS; i++) {
            struct arch_vcpu_state saved = {.tsc_khz = model.tsc_khz};
            saved.activity.mp_state = running & BIT(i) ? KVM_MP_STATE_RUNNABLE : idle[i % 2];
            machine.vcpus.each[i].fd = VCPU_FD(i);
            assert_int_equal(arch_restore_vcpu(VCPU_FD(i), VCPU_FD(0), &saved), 0);
        }
        assert_int_equal(arch_restore_vm(&machine, &(struct arch_vm_state){0}), 0);
        for (int i = 0; i < MODEL_VCPUS; i++)
            assert_int_equal(model.vcpus[i].kicks, running >> i & 1);
    }
}

/* --- Signals --- */

TEST(a_call_that_is_interrupted_is_made_again)
{
    model_reset();
    model.interruptions = 10;
    assert_int_equal(kvm(MONITOR_KVM_FD, KVM_CREATE_VM, 0), 0);
    assert_int_equal(model.interruptions, 0);
}
