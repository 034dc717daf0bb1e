/* The MMIO registers, in front of a device that completes whatever it is given. */
#include "driver.h"
#include "unit.h"

#define OWN_FEATURE 0x20u
#define STARTING    (VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER)
#define RUNNING     (STARTING | VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK)

static struct virtio_device device;
static struct ring rings[2];
static unsigned stops;

static void complete_all(struct virtio_device *notified)
{
    struct virtq_chain chain;
    while (virtio_pop(notified, 0, &chain))
        virtq_push(&notified->queues[0], &chain, 0);
}

static void count_stop(struct virtio_device *stopped)
{
    (void)stopped;
    stops++;
}

static void plug_in(void)
{
    static const struct virtio_kind kind = {42, COUNT(rings), complete_all, count_stop};
    device = (struct virtio_device){&kind, &ram, OWN_FEATURE, .config = "0123456789abcdef"};
}

static void start(void)
{
    ram_reset();
    plug_in();
    driver_start(&device, rings, 8);
    stops = 0;
}

static bool serves_a_request(void)
{
    struct vring_used_elem used;
    ring_offer(&rings[0], &READABLE(DATA_ADDRESS, 1), 1);
    driver_kick(&device);
    return ring_collect(&rings[0], &used);
}

static uint32_t status(void)
{
    return register_read(&device, VIRTIO_MMIO_STATUS);
}

TEST(it_says_what_it_is)
{
    plug_in();
    assert_memory_equal(&(uint32_t){register_read(&device, VIRTIO_MMIO_MAGIC_VALUE)}, "virt", 4);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_VERSION), 2);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_DEVICE_ID), 42);

    static const uint32_t halves[][2] = {{0, OWN_FEATURE}, {1, 1}, {2, 0}, {UINT32_MAX, 0}};
    for (size_t i = 0; i < COUNT(halves); i++) {
        register_write(&device, VIRTIO_MMIO_DEVICE_FEATURES_SEL, halves[i][0]);
        assert_int_equal(register_read(&device, VIRTIO_MMIO_DEVICE_FEATURES), halves[i][1]);
    }
}

TEST(only_offered_features_with_version_1_are_accepted)
{
    static const uint64_t refused[] = {0, OWN_FEATURE,
                                       FEATURE_VERSION_1 | 1u << VIRTIO_RING_F_INDIRECT_DESC,
                                       FEATURE_VERSION_1 | UINT64_C(1) << VIRTIO_F_RING_PACKED};
    plug_in();
    for (size_t i = 0; i < COUNT(refused); i++) {
        driver_negotiate(&device, refused[i]);
        driver_finish(&device);
        assert_int_equal(status(), STARTING);
    }
    driver_negotiate(&device, FEATURE_VERSION_1 | OWN_FEATURE);
    driver_finish(&device);
    assert_int_equal(status(), RUNNING);
}

TEST(status_bits_are_only_added_and_not_the_devices_own)
{
    start();
    register_write(&device, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_NEEDS_RESET | 0xff00);
    assert_int_equal(status(), RUNNING);
    register_write(&device, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_FAILED);
    assert_false(serves_a_request());
}

TEST(what_is_queued_early_waits_for_driver_ok)
{
    start();
    driver_negotiate(&device, FEATURE_VERSION_1);
    driver_add_queue(&device, 0, &rings[0]);
    assert_false(serves_a_request());
    driver_finish(&device);
    assert_true(ring_collect(&rings[0], &(struct vring_used_elem){0}));
}

TEST(no_queue_is_set_up_before_the_features_or_beyond_the_last)
{
    start();
    static const uint32_t absent[] = {COUNT(rings), VIRTIO_MAX_QUEUES, 1u << 31, UINT32_MAX};
    for (size_t i = 0; i < COUNT(absent); i++) {
        driver_add_queue(&device, absent[i], &rings[0]);
        assert_int_equal(register_read(&device, VIRTIO_MMIO_QUEUE_NUM_MAX), 0);
        assert_int_equal(register_read(&device, VIRTIO_MMIO_QUEUE_READY), 0);
    }
    register_write(&device, VIRTIO_MMIO_STATUS, 0);
    driver_add_queue(&device, 0, &rings[0]);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_QUEUE_NUM_MAX), VIRTQ_MAX_SIZE);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_QUEUE_READY), 0);
}

TEST(no_register_changes_a_live_queue_or_the_features)
{
    start();
    struct virtq_state before = device.queues[0].state;
    register_write(&device, VIRTIO_MMIO_QUEUE_SEL, 0);
    for (uint64_t offset = 0; offset < 0x200; offset++) {
        if (offset == VIRTIO_MMIO_STATUS || offset == VIRTIO_MMIO_QUEUE_SEL)
            continue;
        register_write(&device, offset, UINT32_MAX);
        register_write(&device, offset, 0);
    }
    assert_memory_equal(&device.queues[0].state, &before, sizeof(before));
    assert_int_equal(device.registers.driver_features, FEATURE_VERSION_1);
    assert_memory_equal(device.config, "0123456789abcdef", VIRTIO_CONFIG_SIZE);
    assert_true(serves_a_request());
}

TEST(a_bad_queue_breaks_the_device)
{
    start();
    driver_negotiate(&device, FEATURE_VERSION_1);
    rings[0].place.used_address = REGION_SIZE;
    driver_add_queue(&device, 0, &rings[0]);
    assert_true(device_is_broken(&device));
    assert_int_equal(register_read(&device, VIRTIO_MMIO_QUEUE_READY), 0);
}

TEST(a_bad_chain_stops_the_device_once_and_until_a_reset)
{
    start();
    ring_offer_head(&rings[0], 8);
    assert_false(serves_a_request());
    assert_true(device_is_broken(&device) && virtio_take_interrupt(&device));
    assert_int_equal(register_read(&device, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_CONFIG);

    virtio_break(&device);
    driver_finish(&device);
    assert_false(serves_a_request() || virtio_take_interrupt(&device));
    assert_int_equal(stops, 1);

    driver_start(&device, rings, 8);
    assert_true(serves_a_request());
}

TEST(an_interrupt_shows_until_it_is_acknowledged)
{
    start();
    assert_false(virtio_take_interrupt(&device));
    assert_true(serves_a_request() && virtio_take_interrupt(&device));
    assert_false(virtio_take_interrupt(&device));
    register_write(&device, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_CONFIG);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_INTERRUPT_STATUS), VIRTIO_MMIO_INT_VRING);
    register_write(&device, VIRTIO_MMIO_INTERRUPT_ACK, VIRTIO_MMIO_INT_VRING);
    assert_int_equal(register_read(&device, VIRTIO_MMIO_INTERRUPT_STATUS), 0);
}

TEST(odd_sizes_and_places_read_as_zero_and_write_nothing)
{
    static const uint8_t zeros[8];
    start();
    for (size_t size = 1; size <= 8; size++) {
        uint8_t data[8];
        for (uint64_t start = 0; start < 2 * VIRTIO_CONFIG_SIZE; start++) {
            virtio_read(&device, VIRTIO_MMIO_CONFIG + start, data, size);
            bool inside = start + size <= VIRTIO_CONFIG_SIZE;
            assert_memory_equal(data, inside ? device.config + start : zeros, size);
        }
        virtio_read(&device, UINT64_MAX, data, size);
        assert_memory_equal(data, zeros, size);
        virtio_read(&device, VIRTIO_MMIO_MAGIC_VALUE + (size == 4), data, size);
        assert_memory_equal(data, zeros, size);
        virtio_write(&device, VIRTIO_MMIO_STATUS + (size == 4), zeros, size);
    }
    assert_int_equal(status(), RUNNING);
}

TEST(a_restored_device_carries_on)
{
    struct virtio_state saved;
    start();
    assert_true(serves_a_request());
    virtio_save(&device, &saved);
    plug_in();
    assert_true(virtio_restore(&device, &saved));
    assert_true(serves_a_request());
    assert_false(ring_collect(&rings[0], &(struct vring_used_elem){0}));
}

TEST(saved_queues_and_features_are_checked_as_a_guests_are)
{
    struct virtio_state saved[3];
    start();
    for (size_t i = 0; i < COUNT(saved); i++)
        virtio_save(&device, &saved[i]);
    saved[0].queues[0].size = 0;
    saved[1].queues[1].used_address = REGION_SIZE;
    saved[2].registers.driver_features |= 1;
    for (size_t i = 0; i < COUNT(saved); i++)
        assert_false(virtio_restore(&device, &saved[i]));
}
