/* The one virtual machine that this process runs. */
#ifndef MAYFLY_MONITOR_MACHINE_H
#define MAYFLY_MONITOR_MACHINE_H

#include "bus.h"
#include "extents.h"
#include "ram.h"
#include "vcpus.h"

/* Must start out zeroed. It lasts as long as the process, so nothing frees it. */
struct machine {
    int vm;
    int interrupt_controller; /* a descriptor, where KVM makes it a device of its own */
    int epoll;
    struct ram ram;
    struct vcpus vcpus;
    struct extents inherited; /* the pages that a restored machine's whole snapshot holds */
    struct extents touched;   /* its hint, which our own snapshots pass on */
    struct bus bus;
};

/* What has been put in RAM for a kernel to start on. Addresses are the guest's. */
struct boot_plan {
    uint64_t entry;
    uint64_t initramfs_address;
    uint64_t initramfs_size;
    const char *command_line;
};

/* Builds an empty machine. `disks` are kept open. */
int machine_create(struct machine *machine, const struct control_request *request, const int *disks,
                   unsigned disk_count);

/* Puts a kernel and an initramfs (or -1) in it, ready to run. */
int machine_boot(struct machine *machine, int kernel, int initramfs, const char *command_line);

#endif
