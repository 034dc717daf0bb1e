/* Assembles the machine from its parts, in the order that KVM is quickest to accept. */
#include "machine.h"

#include <sys/epoll.h>

#include "arch.h"
#include "failure.h"
#include "loader.h"

int machine_create(struct machine *machine, const struct control_request *request, const int *disks,
                   unsigned disk_count)
{
    int error = vcpus_start(&machine->vcpus, &machine->bus, request->cpus);
    if (error)
        return error;
    machine->epoll = epoll_create1(0);
    if (machine->epoll < 0)
        return fail_errno("epoll_create1");
    int type = arch_choose_vm_type(request->memory_bytes);
    int vm = machine->vm = type < 0 ? type : kvm(MONITOR_KVM_FD, KVM_CREATE_VM, type);
    if (vm == -EBUSY)
        return fail(EBUSY, "another hypervisor, such as VirtualBox, has the processor; stop it");
    if (vm < 0)
        return vm;

    /* A memory slot added after the interrupt controller waits out a slow grace period. */
    if ((error = arch_prepare_vm(vm)) ||
        (error = ram_create(&machine->ram, vm, request->memory_bytes)))
        return error;
    if ((machine->interrupt_controller = arch_create_interrupt_controller(vm)) < 0)
        return machine->interrupt_controller;
    if ((error = vcpus_create(&machine->vcpus, vm)) || (error = arch_finish_machine(machine)))
        return error;
    return bus_create(&machine->bus, vm, &machine->ram.guest, machine->epoll, disks, disk_count);
}

int machine_boot(struct machine *machine, int kernel, int initramfs, const char *command_line)
{
    const struct guest_memory *memory = &machine->ram.guest;
    struct boot_plan plan = {.command_line = command_line};
    uint64_t kernel_end;
    int error = load_kernel(memory, kernel, &plan.entry, &kernel_end);
    if (!error && initramfs >= 0)
        error = load_initramfs(memory, initramfs, kernel_end, &plan.initramfs_address,
                               &plan.initramfs_size);
    return error ? error : arch_boot(machine, &plan);
}
