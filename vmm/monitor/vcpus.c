/* Runs the guest, serves its exits, and stops it at a clean instant when asked. */
#include "vcpus.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch.h"
#include "confine.h"
#include "failure.h"
#include "report.h"
#include "turns.h"

static void park(struct vcpus *vcpus)
{
    unsigned resumes = vcpus->resumes;
    increment_and_wake(&vcpus->parked);
    wait_while(&vcpus->resumes, resumes);
}

void vcpus_await_parking(struct vcpus *vcpus)
{
    for (unsigned parked; (parked = vcpus->parked) < vcpus->count;)
        wait_while(&vcpus->parked, parked);
}

static void serve_exit(struct bus *bus, struct kvm_run *run)
{
    if (run->exit_reason == KVM_EXIT_MMIO && run->mmio.len <= sizeof(run->mmio.data)) {
        bus_access(bus, run->mmio.phys_addr, run->mmio.data, run->mmio.len, run->mmio.is_write);
    } else if (run->exit_reason == ARCH_EXIT_STOPPED) {
        failure_set("the guest's kernel stopped");
        report_and_exit(REPORT_GUEST_HALTED, 0);
    } else if (run->exit_reason == KVM_EXIT_FAIL_ENTRY) {
        failure_set("the processor refused the guest's state (reason %#llx)",
                    run->fail_entry.hardware_entry_failure_reason);
        report_and_exit(REPORT_GUEST_HALTED, 0);
    } else if (!arch_serve_exit(run)) {
        failure_set("the guest did what this machine cannot (KVM exit %u)", run->exit_reason);
        report_and_exit(REPORT_GUEST_HALTED, 0);
    }
}

/*
 * A KVM_RUN that returns before the guest's first instruction. In the first of a machine, newer
 * kernels start a worker thread in this process, which inherits this thread's filter. Later, a kick
 * could make that fail for good, and its EAGAIN would look like that of a vCPU not yet started.
 */
static int prime(struct vcpu *vcpu)
{
    wait_while(&vcpu->all->resumes, 0);
    vcpu->run->immediate_exit = 1;
    if (syscall(SYS_ioctl, vcpu->fd, KVM_RUN, 0) == 0 || errno == EINTR)
        return 0;
    if (errno == EAGAIN || errno == ENOMEM)
        return fail(errno, "KVM cannot start its worker thread; raise `ulimit -u` or pids.max");
    return fail_errno("KVM_RUN");
}

void vcpus_prime(struct vcpus *vcpus)
{
    increment_and_wake(&vcpus->resumes);
}

/* KVM finishes the last exit's instruction before it gives EINTR, so only then may we park. */
static void *run_vcpu(void *argument)
{
    struct vcpu *vcpu = argument;
    vcpu->thread = gettid();
    int error = confine_thread(VCPU_THREAD);
    if (error || (error = prime(vcpu)))
        report_and_exit(REPORT_FAILED, -error);

    park(vcpu->all);
    for (;;) {
        if (syscall(SYS_ioctl, vcpu->fd, KVM_RUN, 0) == 0)
            serve_exit(vcpu->all->bus, vcpu->run);
        else if (errno == EINTR && __atomic_load_n(&vcpu->run->immediate_exit, __ATOMIC_SEQ_CST))
            park(vcpu->all);
        else if (errno == EFAULT)
            report_and_exit(REPORT_GUEST_HALTED,
                            -fail(EPIPE, "the guest made an access that KVM cannot serve, or its "
                                         "snapshot has been cut short"));
        else if (errno != EINTR && errno != EAGAIN)
            report_and_exit(REPORT_FAILED, -fail_errno("KVM_RUN"));
    }
}

int vcpus_create(struct vcpus *vcpus, int vm)
{
    int run_size = kvm(MONITOR_KVM_FD, KVM_GET_VCPU_MMAP_SIZE, 0);
    if (run_size < 0)
        return run_size;
    for (unsigned i = 0; i < vcpus->count; i++) {
        struct vcpu *vcpu = &vcpus->each[i];
        vcpu->fd = kvm(vm, KVM_CREATE_VCPU, i);
        if (vcpu->fd < 0)
            return vcpu->fd;
        vcpu->run = mmap(NULL, run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);
        if (vcpu->run == MAP_FAILED)
            return fail_errno("cannot map a vCPU");
        int error = arch_prepare_vcpu(vm, vcpu->fd);
        if (error)
            return error;
    }
    return 0;
}

/* The signal's whole job is to make KVM_RUN return. */
static void on_kick(int signal)
{
    (void)signal;
}

int vcpus_start(struct vcpus *vcpus, struct bus *bus, unsigned count)
{
    vcpus->count = count;
    vcpus->bus = bus;
    vcpus->process = getpid();
    if (sigaction(KICK_SIGNAL, &(struct sigaction){.sa_handler = on_kick}, NULL) < 0)
        return fail_errno("sigaction");
    for (unsigned i = 0; i < vcpus->count; i++) {
        pthread_t thread;
        vcpus->each[i].all = vcpus;
        errno = pthread_create(&thread, NULL, run_vcpu, &vcpus->each[i]);
        if (errno)
            return fail_errno("cannot start a vCPU's thread");
    }

    /* This thread's filter will not let it return from a handler, should anyone else send one. */
    sigset_t kick;
    sigemptyset(&kick);
    sigaddset(&kick, KICK_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &kick, NULL);
    return 0;
}

void vcpus_pause(struct vcpus *vcpus)
{
    for (struct vcpu *vcpu = vcpus->each; vcpu < vcpus->each + vcpus->count; vcpu++) {
        __atomic_store_n(&vcpu->run->immediate_exit, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_tgkill, vcpus->process, vcpu->thread, KICK_SIGNAL);
    }
    vcpus_await_parking(vcpus);
}

void vcpus_resume(struct vcpus *vcpus)
{
    for (unsigned i = 0; i < vcpus->count; i++)
        __atomic_store_n(&vcpus->each[i].run->immediate_exit, 0, __ATOMIC_SEQ_CST);
    vcpus->parked = 0;
    increment_and_wake(&vcpus->resumes);
}
