/*
 * Tries every address of the monitor's own bus. Prints each where a read gives something (r) or a
 * write changes something (w).
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/virtio_config.h>
#include <stdio.h>
#include <string.h>

#include "arch_types.h"
#include "bus.h"

#define RAM_SIZE 4096

/* No one state shows every register: some answer only during set-up, and others only after. */
enum stage {
    OFFERING,
    NEGOTIATED,
    RUNNING,
    STAGES
};

static struct bus bus;
static struct virtio_kind kinds[BUS_MAX_SLOTS];

/* All that a write can change. */
static struct seen {
    struct virtio_state devices[BUS_MAX_SLOTS];
    uint64_t notifications, transmitted, line_control;
} seen;

static void count_notification(struct virtio_device *device)
{
    (void)device;
    seen.notifications++;
}

static void enter(enum stage stage)
{
    static const uint32_t statuses[STAGES] = {
        [NEGOTIATED] = VIRTIO_CONFIG_S_FEATURES_OK,
        [RUNNING] = VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK,
    };
    bus.serial.line_control = 2;
    for (unsigned i = 0; i < bus.slot_count; i++) {
        struct virtio_device *device = bus.slots[i].device;
        device->registers = (struct virtio_registers){
            .status = statuses[stage],
            .device_features_select = stage == NEGOTIATED,
            .interrupt_status = UINT32_MAX,
        };
        device->queues[0] = (struct virtq){.state.ready = stage == RUNNING};
    }
}

static struct seen look(void)
{
    for (unsigned i = 0; i < bus.slot_count; i++)
        virtio_save(bus.slots[i].device, &seen.devices[i]);
    seen.transmitted = bus.serial.transmitted;
    seen.line_control = bus.serial.line_control;
    return seen;
}

static void try_address(uint64_t address)
{
    bool read = false, written = false;
    for (enum stage stage = 0; stage < STAGES; stage++) {
        for (size_t size = 1; size <= sizeof(uint64_t); size *= 2) {
            uint64_t value = 0;
            enter(stage);
            bus_access(&bus, address, (uint8_t *)&value, size, false);
            read |= value != 0;

            struct seen before = look();
            bus_access(&bus, address, (uint8_t *)&(uint64_t){1}, size, true);
            struct seen after = look();
            written |= memcmp(&before, &after, sizeof(before)) != 0;
        }
    }
    if (read || written)
        printf("%#" PRIx64 " %s%s\n", address, read ? "r" : "", written ? "w" : "");
}

int main(void)
{
    static uint8_t ram[RAM_SIZE];
    const struct guest_memory memory = {.host = ram, .size = RAM_SIZE};
    int disks[MONITOR_MAX_DISKS];
    for (unsigned i = 0; i < MONITOR_MAX_DISKS; i++)
        disks[i] = open("/dev/null", O_RDONLY);
    if (bus_create(&bus, -1, &memory, -1, disks, MONITOR_MAX_DISKS))
        return 1;
    for (unsigned i = 0; i < bus.slot_count; i++) {
        kinds[i] = *bus.slots[i].device->kind;
        kinds[i].notify = count_notification;
        bus.slots[i].device->kind = &kinds[i];
    }

    const uint64_t margin = 2 * BUS_PAGE_SIZE, size = (1 + BUS_MAX_SLOTS) * BUS_PAGE_SIZE;
    for (uint64_t at = DEVICES_ADDRESS - margin; at < DEVICES_ADDRESS + size + margin; at++)
        try_address(at);
    return 0;
}
