/* The monitor against a stand-in for KVM, which plays the arm64 hosts that no emulator does. */
#include "../unit/unit.h"

#include "arch.h"
#include "failure.h"
#include "gic.h"

#define GIB (UINT64_C(1) << 30)

#define PLAIN      ARM64_SYS_REG(3, 0, 1, 0, 0)
#define IDENTITY   ARM64_SYS_REG(3, 0, 0, 4, 0)
#define PHANTOM    ARM64_SYS_REG(3, 3, 9, 12, 0)
#define VECTOR     (KVM_REG_ARM64 | KVM_REG_SIZE_U128 | KVM_REG_ARM_CORE | 0x54)
#define CACHE_SIZE (KVM_REG_ARM64 | KVM_REG_SIZE_U32 | KVM_REG_ARM_DEMUX)

struct fake_register {
    uint64_t id, value[2];
    int read_error, write_error;
};

static struct {
    int address_bits, device_error;
    unsigned priority_bits, active_priority_accesses;
    uint64_t register_count;
    struct fake_register registers[5];
} host;

static struct register_list saved;

static void new_host(void)
{
    memset(&host, 0, sizeof(host));
    const struct fake_register registers[] = {
        {PLAIN, {1}, 0, 0},     {IDENTITY, {0x11}, 0, EINVAL}, {PHANTOM, {0}, ENOENT, ENOENT},
        {VECTOR, {2, 3}, 0, 0}, {CACHE_SIZE, {4}, 0, EINVAL},
    };
    memcpy(host.registers, registers, sizeof(registers));
    host.register_count = COUNT(registers);
}

static int list_registers(struct kvm_reg_list *list)
{
    if (list->n < host.register_count)
        return -E2BIG;
    list->n = host.register_count;
    for (uint64_t i = 0; i < list->n; i++)
        list->reg[i] = host.registers[i].id;
    return 0;
}

static void *pointer(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static int move_register(const struct kvm_one_reg *one, bool is_write)
{
    size_t size = (size_t)1 << ((one->id & KVM_REG_SIZE_MASK) >> KVM_REG_SIZE_SHIFT);
    assert_true(size <= sizeof(saved.entries[0].value));
    for (struct fake_register *r = host.registers; r < host.registers + host.register_count; r++) {
        if (r->id != one->id)
            continue;
        int error = is_write ? r->write_error : r->read_error;
        if (!error)
            memcpy(is_write ? r->value : pointer(one->addr),
                   is_write ? pointer(one->addr) : r->value, size);
        return -error;
    }
    return -ENOENT;
}

/* For each group. KVM's vgic_v3_max_apr_idx() has no case for 8 bits. */
static unsigned active_priority_registers(void)
{
    return host.priority_bits == 7 ? 4 : host.priority_bits == 6 ? 2 : 1;
}

/* Each register holds its own name. As in KVM, an active-priority register may not exist. */
static int move_attribute(const struct kvm_device_attr *attribute, bool is_write)
{
    const uint32_t control = 0xc664, group_0 = 0xc644, group_1 = 0xc648;
    uint32_t number = (uint32_t)attribute->attr;
    uint32_t value = number ^ (uint32_t)(attribute->attr >> 32) << 20;
    if (attribute->group == KVM_DEV_ARM_VGIC_GRP_CPU_SYSREGS && number == control)
        value = (host.priority_bits - 1) << 8;
    if (attribute->group == KVM_DEV_ARM_VGIC_GRP_CPU_SYSREGS &&
        ((number & ~3u) == group_0 || (number & ~3u) == group_1)) {
        if (number % 4 >= active_priority_registers())
            return -EINVAL;
        host.active_priority_accesses++;
    }
    uint32_t *theirs = pointer(attribute->addr);
    if (!is_write)
        *theirs = value;
    const uint32_t disable_private = 0x10180;
    assert_int_equal(*theirs, number == disable_private ? UINT32_MAX : value);
    return 0;
}

/* The linker sends the monitor's calls here. */
int __wrap_kvm_call(int fd, unsigned long request, uintptr_t argument, const char *name);
int __wrap_kvm_call(int fd, unsigned long request, uintptr_t argument, const char *name)
{
    (void)fd;
    switch (request) {
    case KVM_CHECK_EXTENSION:
        return host.address_bits;
    case KVM_CREATE_DEVICE:
        return -host.device_error;
    case KVM_GET_REG_LIST:
        return list_registers(pointer(argument));
    case KVM_GET_ONE_REG:
    case KVM_SET_ONE_REG:
        return move_register(pointer(argument), request == KVM_SET_ONE_REG);
    case KVM_GET_DEVICE_ATTR:
    case KVM_SET_DEVICE_ATTR:
        return move_attribute(pointer(argument), request == KVM_SET_DEVICE_ATTR);
    default:
        assert_string_equal(name, "a request that this stand-in knows");
        return -ENOTTY;
    }
}

TEST(a_host_with_few_address_bits_is_asked_for_no_more_and_names_its_limit)
{
    host.address_bits = 36;
    assert_int_equal(arch_choose_vm_type(63 * GIB), 36);
    assert_int_equal(arch_choose_vm_type(63 * GIB + (1 << 20)), -ENOMEM);
    assert_says(failure_message(), "at most 63 GiB");
    for (host.address_bits = 40; host.address_bits <= 52; host.address_bits += 4)
        assert_int_equal(arch_choose_vm_type(MONITOR_MAX_MEMORY), 0);
}

TEST(a_host_with_a_gicv2_is_named)
{
    host.device_error = ENODEV;
    assert_int_equal(gic_create(0), -ENODEV);
    assert_says(failure_message(), "not a GICv3");
}

/* A table that outgrew its array would write over the next one's first register. */
TEST(every_gic_register_goes_back_where_it_came_from_however_many_priority_bits_there_are)
{
    for (host.priority_bits = 5; host.priority_bits <= 8; host.priority_bits++) {
        struct arch_vm_state machine = {0};
        host.active_priority_accesses = 0;
        assert_int_equal(gic_save(0, MONITOR_MAX_CPUS, &machine), 0);
        assert_int_equal(host.active_priority_accesses,
                         2 * MONITOR_MAX_CPUS * active_priority_registers());
        assert_int_equal(gic_restore(0, MONITOR_MAX_CPUS, &machine), 0);
    }
}

TEST(registers_that_are_listed_but_refused_do_not_stop_a_clone)
{
    new_host();
    assert_int_equal(registers_save(0, &saved), 0);
    assert_int_equal(saved.count, 3);

    host.registers[0].value[0] = host.registers[3].value[0] = host.registers[3].value[1] = 0;
    host.registers[4].value[0] = 5;
    assert_int_equal(registers_restore(0, &saved), 0);
    assert_int_equal(host.registers[0].value[0], 1);
    assert_true(host.registers[3].value[0] == 2 && host.registers[3].value[1] == 3);
}

TEST(state_that_would_be_lost_is_an_error)
{
    new_host();
    assert_int_equal(registers_save(0, &saved), 0);
    host.registers[1].value[0] = 0x22;
    assert_int_equal(registers_restore(0, &saved), -ENOTSUP);
    assert_says(failure_message(), "refuses the guest's register 0x603000000013c020");

    new_host();
    host.registers[0].id = PHANTOM;
    assert_int_equal(registers_restore(0, &saved), -ENOTSUP);

    host.registers[0].read_error = EPERM;
    assert_int_equal(registers_save(0, &saved), -EPERM);
}

TEST(a_register_that_a_host_lacks_is_no_loss_if_it_was_zero)
{
    new_host();
    host.registers[0].value[0] = 0;
    assert_int_equal(registers_save(0, &saved), 0);
    host.registers[0].id = PHANTOM;
    assert_int_equal(registers_restore(0, &saved), 0);
}

TEST(an_sve_register_or_too_long_a_list_is_refused_in_both_directions)
{
    new_host();
    host.registers[0].id = saved.entries[0].id = KVM_REG_ARM64_SVE_ZREG(0, 0);
    saved.count = 1;
    assert_int_equal(registers_restore(0, &saved), -EBADMSG);
    assert_int_equal(registers_save(0, &saved), -ENOTSUP);
    assert_says(failure_message(), "too wide");

    host.register_count = saved.count = MAX_SAVED_REGISTERS + 1;
    assert_int_equal(registers_restore(0, &saved), -EBADMSG);
    assert_int_equal(registers_save(0, &saved), -ENOTSUP);
    assert_says(failure_message(), "more registers");
}
