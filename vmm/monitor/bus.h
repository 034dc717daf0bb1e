/*
 * Everything that a guest can address besides RAM: a page for each device, from DEVICES_ADDRESS.
 *
 *   page 0  serial     page 1  vsock     pages 2 and 3  disks
 *
 * Each device has a lock, and whichever thread holds it does the device's work there and then.
 */
#ifndef MAYFLY_MONITOR_BUS_H
#define MAYFLY_MONITOR_BUS_H

#include "block.h"
#include "serial.h"
#include "turns.h"
#include "vsock.h"

#define BUS_PAGE_SIZE 4096u
#define BUS_MAX_SLOTS (1 + MONITOR_MAX_DISKS)

/* A virtio device's place on the bus. */
struct slot {
    struct virtio_device *device;
    struct turns lock;
    uint64_t address;
    uint32_t irq;
};

struct bus {
    int vm;
    unsigned slot_count;
    struct slot slots[BUS_MAX_SLOTS];
    struct turns serial_lock;
    struct serial serial;
    struct block disks[MONITOR_MAX_DISKS];
    struct vsock vsock;
};

int bus_create(struct bus *bus, int vm, const struct guest_memory *memory, int epoll,
               const int *disks, unsigned disk_count);

/* Serves a guest's access of 1 to 8 bytes. Where there is no device, it reads zeros. */
void bus_access(struct bus *bus, uint64_t address, uint8_t *data, size_t size, bool is_write);

/* For the host's side of vsock. Releasing sends the interrupt that the work has earned. */
struct vsock *bus_take_vsock(struct bus *bus);
void bus_release_vsock(struct bus *bus);

#endif
