/* Moves a machine's state to and from a snapshot. Open vsock streams are no part of it. */
#include "snapshot.h"

#include <string.h>
#include <sys/mman.h>

#include "arch.h"
#include "failure.h"
#include "prefault.h"
#include "snapshot_file.h"

/* A whole snapshot is restored often, so it is worth some unchanged pages to map fewer runs. */
#define WHOLE_GAP_PAGES   64
#define CHANGES_GAP_PAGES 2

static struct snapshot_shape shape_of(const struct machine *machine)
{
    return (struct snapshot_shape){machine->ram.guest.size, machine->vcpus.count,
                                   machine->bus.slot_count};
}

uint64_t snapshot_largest_size(const struct machine *machine)
{
    return snapshot_pages_offset(machine->vcpus.count) + machine->ram.guest.size;
}

/* --- Saving --- */

static int save_vcpus(const struct vcpus *vcpus, int file)
{
    int error = 0;
    for (unsigned i = 0; i < vcpus->count && !error; i++) {
        struct arch_vcpu_state state = {0};
        if (!(error = arch_save_vcpu(vcpus->each[i].fd, &state)))
            error = write_at(file, &state, sizeof(state), snapshot_vcpu_offset(i), "the snapshot");
    }
    return error;
}

static int save_pages(struct machine *machine, int file, struct snapshot_header *header)
{
    struct ram *ram = &machine->ram;
    struct extents *extents = &header->extents;
    int error = ram_collect_writes(ram, machine->vm);
    if (error)
        return error;
    if (header->whole) {
        header->working_set.touched = machine->touched;
        memcpy(ram->scratch, ram->guest.written, ram->pages / 8);
        extents_add_to_bitmap(&machine->inherited, ram->scratch);
        extents_from_bitmap(extents, ram->scratch, ram->pages, WHOLE_GAP_PAGES);
    } else {
        extents_from_bitmap(extents, ram->guest.written, ram->pages, CHANGES_GAP_PAGES);
    }

    uint64_t offset = snapshot_pages_offset(machine->vcpus.count);
    for (uint32_t i = 0; i < extents->count && !error; i++) {
        struct extent run = extents->runs[i];
        error = write_at(file, ram->guest.host + in_bytes(run.first), in_bytes(run.pages), offset,
                         "the snapshot");
        offset += in_bytes(run.pages);
    }
    return error;
}

/* The vCPUs are paused and this is the only other thread, so no device needs its lock. */
int snapshot_save(struct machine *machine, int file, bool whole)
{
    const struct bus *bus = &machine->bus;
    struct snapshot_header header = {
        .magic = SNAPSHOT_MAGIC,
        .version = SNAPSHOT_VERSION,
        .processor = ARCH_ELF_MACHINE,
        .shape = shape_of(machine),
        .whole = whole,
        .vsock_calls = bus->vsock.calls,
        .serial_line_control = bus->serial.line_control,
    };
    for (unsigned i = 0; i < bus->slot_count; i++)
        virtio_save(bus->slots[i].device, &header.devices[i]);

    /* Pages come last, as reading a vCPU's state can make KVM write to them. */
    int error;
    if ((error = save_vcpus(&machine->vcpus, file)) ||
        (error = arch_save_vm(machine, &header.vm)) || (error = save_pages(machine, file, &header)))
        return error;
    return write_at(file, &header, sizeof(header), 0, "the snapshot");
}

int snapshot_list_written(struct machine *machine, int file)
{
    struct extents written;
    int error = ram_collect_writes(&machine->ram, machine->vm);
    extents_from_bitmap(&written, machine->ram.guest.written, machine->ram.pages, 0);
    return error ? error : write_at(file, &written, sizeof(written), 0, "the list of pages");
}

/* --- Restoring --- */

/* The file is open only for reading and the mapping is private, so nothing can write it back. */
static int map_pages(struct machine *machine, int file, bool whole, struct snapshot_header *header)
{
    int error = snapshot_read_header(file, shape_of(machine), whole, header);
    if (error)
        return error;
    if (!extents_aligned(&header->extents, machine->ram.page_ratio))
        return fail(EBADMSG, "the snapshot is from a host with smaller pages");
    uint64_t offset = snapshot_pages_offset(machine->vcpus.count);
    for (uint32_t i = 0; i < header->extents.count; i++) {
        struct extent run = header->extents.runs[i];
        if (mmap(machine->ram.guest.host + in_bytes(run.first), in_bytes(run.pages),
                 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
                 (off_t)offset) == MAP_FAILED)
            return fail_errno("cannot map the snapshot");
        offset += in_bytes(run.pages);
    }
    return 0;
}

static int restore_vcpus(const struct vcpus *vcpus, int file)
{
    int error = 0;
    for (unsigned i = 0; i < vcpus->count && !error; i++) {
        struct arch_vcpu_state state;
        if (!(error =
                  read_at(file, &state, sizeof(state), snapshot_vcpu_offset(i), "the snapshot")))
            error = arch_restore_vcpu(vcpus->each[i].fd, vcpus->each[0].fd, &state);
    }
    return error;
}

static int restore_devices(struct bus *bus, const struct snapshot_header *header)
{
    bus->vsock.calls = header->vsock_calls;
    bus->serial.line_control = header->serial_line_control;
    for (unsigned i = 0; i < bus->slot_count; i++) {
        if (!virtio_restore(bus->slots[i].device, &header->devices[i]))
            return fail(EBADMSG, "the snapshot has a device in an impossible state");
    }
    return 0;
}

int snapshot_restore(struct machine *machine, int whole, int changes)
{
    struct snapshot_header header;
    int error = map_pages(machine, whole, true, &header);
    if (error)
        return error;
    machine->inherited = header.extents;
    machine->touched = header.working_set.touched;

    /* Inherited changes count as our own, so no clone ever needs more than two files. */
    if (changes >= 0) {
        if ((error = map_pages(machine, changes, false, &header)))
            return error;
        extents_add_to_bitmap(&header.extents, machine->ram.guest.written);
    }
    prefault_copies(machine, &header.working_set.written);
    if ((error = restore_vcpus(&machine->vcpus, changes >= 0 ? changes : whole)) ||
        (error = arch_restore_vm(machine, &header.vm)))
        return error;
    prefault_mappings(machine, &machine->touched);
    return restore_devices(&machine->bus, &header);
}
