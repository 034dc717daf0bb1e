/*
 * The least that any monitor must do: start, make a machine, and run one instruction. It has no
 * devices, no snapshot and no confinement. It prints a byte when that is done.
 */
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MEMORY_BYTES (512u << 20)

static int kvm(int fd, unsigned long request, const void *argument)
{
    long result = syscall(SYS_ioctl, fd, request, argument);
    if (result < 0)
        _exit(1);
    return (int)result;
}

int main(void)
{
    int vm = kvm(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, NULL);
    uint8_t *memory = mmap(NULL, MEMORY_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    kvm(vm, KVM_SET_USER_MEMORY_REGION,
        &(struct kvm_userspace_memory_region){0, 0, 0, MEMORY_BYTES, (uintptr_t)memory});
    kvm(vm, KVM_CREATE_IRQCHIP, NULL);
    int vcpu = kvm(vm, KVM_CREATE_VCPU, NULL);
    const struct kvm_run *run = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);

    /* At reset, the first instruction is at cs:0xfff0. */
    struct kvm_sregs system;
    kvm(vcpu, KVM_GET_SREGS, &system);
    system.cs.base = system.cs.selector = 0;
    kvm(vcpu, KVM_SET_SREGS, &system);
    memory[0xfff0] = 0xee; /* out %al, (%dx) */
    kvm(vcpu, KVM_RUN, NULL);
    return run->exit_reason != KVM_EXIT_IO || write(STDOUT_FILENO, "", 1) != 1;
}
