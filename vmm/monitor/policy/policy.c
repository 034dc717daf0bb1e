/*
 * Every system call that the monitor may make once the guest runs. Anything else kills it.
 *
 * Nothing here takes a path, makes a socket, a thread or a mapping, or changes a protection. The
 * only new descriptors are those that the library sends.
 */
#include "policy.h"

#include <linux/futex.h>
#include <linux/kvm.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define VCPU    VCPU_THREAD
#define CONTROL CONTROL_THREAD
#define BOTH    (VCPU_THREAD | CONTROL_THREAD)

/* clang-format off */
#define ANY                    NULL, {{0}}
#define WHERE(argument, value) #value, {{argument, SCMP_CMP_EQ, value, 0}}
#define REQUEST(name)          "ioctl", #name, {{1, SCMP_CMP_EQ, name, 0}}

const struct rule policy[] = {
    {VCPU,    REQUEST(KVM_RUN),           "run the guest"},
    {BOTH,    REQUEST(KVM_IRQ_LINE),      "interrupt it"},

    {VCPU,    "preadv",      ANY,                          "read a disk"},
    {BOTH,    "pwritev",     ANY,                          "write the scratch disk, or a snapshot"},

    {BOTH,    "recvmsg",     WHERE(2, MSG_DONTWAIT),       "read a stream, or a request"},
    {BOTH,    "writev",      ANY,                          "write a stream, or a report"},
    {BOTH,    "shutdown",    ANY,                          "pass on a half-close"},
    {BOTH,    "close",       "not the lifeline", {{0, SCMP_CMP_LT, DESCRIPTOR_LIMIT, 0}},
                                                           "end a stream"},
    {CONTROL, "epoll_pwait", "no signal mask", {{4, SCMP_CMP_EQ, 0, 0}},
                                                           "wait for streams and requests"},
    {CONTROL, "epoll_ctl",   WHERE(1, EPOLL_CTL_ADD),      "watch a new stream"},
    {BOTH,    "epoll_ctl",   WHERE(1, EPOLL_CTL_MOD),      "wait for a full stream to drain"},

    {BOTH,    "futex",       WHERE(1, FUTEX_WAIT_PRIVATE), "wait for a device, or while paused"},
    {BOTH,    "futex",       WHERE(1, FUTEX_WAKE_PRIVATE), "end such a wait"},
    {CONTROL, "tgkill",      "SIGUSR1, to this process",
              {{0, SCMP_CMP_EQ, OWN_PROCESS_ID, 0}, {2, SCMP_CMP_EQ, KICK_SIGNAL, 0}},
                                                           "make a vCPU pause"},
    {VCPU,    "rt_sigreturn", ANY,                         "return from that signal"},
    {BOTH,    "exit_group",  ANY,                          "end"},

    /* A snapshot only reads. Nothing can set a machine's state once it has run. */
    {CONTROL, REQUEST(KVM_GET_DIRTY_LOG),   "snapshot: which pages changed"},
    {CONTROL, REQUEST(KVM_GET_MP_STATE),    "snapshot: running or halted"},
    {CONTROL, REQUEST(KVM_GET_VCPU_EVENTS), "snapshot: pending exceptions"},
#if defined(__x86_64__)
    {CONTROL, REQUEST(KVM_GET_REGS),        "snapshot: general registers"},
    {CONTROL, REQUEST(KVM_GET_SREGS),       "snapshot: segment and control registers"},
    {CONTROL, REQUEST(KVM_GET_XSAVE),       "snapshot: vector registers"},
    {CONTROL, REQUEST(KVM_GET_XCRS),        "snapshot: which of those are on"},
    {CONTROL, REQUEST(KVM_GET_DEBUGREGS),   "snapshot: debug registers"},
    {CONTROL, REQUEST(KVM_GET_MSRS),        "snapshot: model-specific registers"},
    {CONTROL, REQUEST(KVM_GET_CPUID2),      "snapshot: the features that the guest was shown"},
    {CONTROL, REQUEST(KVM_GET_TSC_KHZ),     "snapshot: the cycle counter's rate"},
    {CONTROL, REQUEST(KVM_GET_LAPIC),       "snapshot: a vCPU's interrupts and timer"},
    {CONTROL, REQUEST(KVM_GET_IRQCHIP),     "snapshot: the interrupt controllers"},
    {CONTROL, REQUEST(KVM_GET_CLOCK),       "snapshot: the guest's clock"},
#elif defined(__aarch64__)
    {CONTROL, REQUEST(KVM_GET_REG_LIST),    "snapshot: which registers a vCPU has"},
    {CONTROL, REQUEST(KVM_GET_ONE_REG),     "snapshot: each of those"},
    {CONTROL, REQUEST(KVM_GET_DEVICE_ATTR), "snapshot: the interrupt controller"},
#endif
};
/* clang-format on */

const size_t policy_length = sizeof(policy) / sizeof(policy[0]);
