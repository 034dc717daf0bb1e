/* Builds the monitor's fullest bus, and prints its devices: {name, address, interrupt, queues}. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/virtio_ids.h>
#include <stdio.h>

#include "arch_types.h"
#include "bus.h"

static const char *name_of(const struct virtio_kind *kind)
{
    switch (kind->id) {
    case VIRTIO_ID_VSOCK:
        return "virtio-vsock";
    case VIRTIO_ID_BLOCK:
        return "virtio-block";
    default:
        return NULL;
    }
}

int main(void)
{
    static struct bus bus;
    int disks[MONITOR_MAX_DISKS];
    for (unsigned i = 0; i < MONITOR_MAX_DISKS; i++)
        disks[i] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (bus_create(&bus, -1, NULL, -1, disks, MONITOR_MAX_DISKS))
        return 1;

    printf("{\"serial\", %#" PRIx64 ", 0, 0},\n", DEVICES_ADDRESS);
    for (const struct slot *slot = bus.slots; slot < bus.slots + bus.slot_count; slot++) {
        const struct virtio_kind *kind = slot->device->kind;
        if (!name_of(kind)) {
            fprintf(stderr, "list-devices: virtio device %" PRIu32 " needs a name\n", kind->id);
            return 1;
        }
        printf("{\"%s\", %#" PRIx64 ", %" PRIu32 ", %u},\n", name_of(kind), slot->address,
               slot->irq, kind->queue_count);
    }
    return 0;
}
