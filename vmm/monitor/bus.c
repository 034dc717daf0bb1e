/* Routes a guest's accesses to its devices, and their interrupts back. */
#include "bus.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "arch.h"
#include "failure.h"

#define VSOCK_SLOT 0

static void plug(struct bus *bus, struct virtio_device *device)
{
    unsigned index = bus->slot_count++;
    bus->slots[index] = (struct slot){
        .device = device,
        .address = DEVICES_ADDRESS + (index + 1) * BUS_PAGE_SIZE,
        .irq = FIRST_DEVICE_IRQ + index,
    };
}

int bus_create(struct bus *bus, int vm, const struct guest_memory *memory, int epoll,
               const int *disks, unsigned disk_count)
{
    bus->vm = vm;
    vsock_init(&bus->vsock, memory, epoll);
    plug(bus, &bus->vsock.device);

    for (unsigned i = 0; i < disk_count; i++) {
        struct stat status;
        if (fstat(disks[i], &status) < 0)
            return fail_errno("a disk");
        bool writable = (fcntl(disks[i], F_GETFL) & O_ACCMODE) == O_RDWR;
        block_init(&bus->disks[i], memory, disks[i], status.st_size, writable);
        plug(bus, &bus->disks[i].device);
    }
    return 0;
}

static void release(const struct bus *bus, struct slot *slot)
{
    if (virtio_take_interrupt(slot->device))
        arch_interrupt(bus->vm, slot->irq);
    turn_finish(&slot->lock);
}

static void access_serial(struct bus *bus, uint64_t offset, uint8_t *data, bool is_write)
{
    turn_take(&bus->serial_lock);
    if (is_write)
        serial_write(&bus->serial, offset, data[0]);
    else
        data[0] = serial_read(&bus->serial, offset);
    turn_finish(&bus->serial_lock);
}

void bus_access(struct bus *bus, uint64_t address, uint8_t *data, size_t size, bool is_write)
{
    /* An address below the devices wraps round to a page far beyond them. */
    uint64_t page = (address - DEVICES_ADDRESS) / BUS_PAGE_SIZE;
    uint64_t offset = address % BUS_PAGE_SIZE;
    if (!is_write)
        memset(data, 0, size);

    if (page == 0) {
        access_serial(bus, offset, data, is_write);
    } else if (page <= bus->slot_count) {
        struct slot *slot = &bus->slots[page - 1];
        turn_take(&slot->lock);
        if (is_write)
            virtio_write(slot->device, offset, data, size);
        else
            virtio_read(slot->device, offset, data, size);
        release(bus, slot);
    }
}

struct vsock *bus_take_vsock(struct bus *bus)
{
    turn_take(&bus->slots[VSOCK_SLOT].lock);
    return &bus->vsock;
}

void bus_release_vsock(struct bus *bus)
{
    release(bus, &bus->slots[VSOCK_SLOT]);
}
