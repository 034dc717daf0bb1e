/*
 * What the library and the monitor say to each other, over a SOCK_SEQPACKET socket.
 *
 * Each packet is one of the two structures below, which have no padding, and perhaps descriptors.
 * The monitor is told no path, ever.
 */
#ifndef MAYFLY_PROTO_CONTROL_H
#define MAYFLY_PROTO_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONTROL_VERSION 1

/* What a monitor finds open when it starts. */
enum {
    MONITOR_CONTROL_FD = 3,
    MONITOR_KVM_FD = 4,
    MONITOR_LIFELINE_FD = 5, /* a pipe; the kernel kills the monitor when its other end closes */
};

/*
 * Another tier's monitor has its guest described by its arguments and by two files, and has no KVM.
 * It reports RUNNING unasked, and then serves CONNECT and CONSOLE. It is not killed: when the
 * socket or the lifeline hangs up, it ends its guest at once, removes what it made, and exits.
 */
#define MONITOR_FILES_FD 6

#define MONITOR_MAX_CPUS    64u
#define MONITOR_MAX_MEMORY  (UINT64_C(256) << 30)
#define STREAM_BUFFER_BYTES (200 << 10) /* for the sending end of a stream; Linux doubles it */
#define MONITOR_MAX_DISKS   2u
#define CONTROL_MAX_FDS     (2 + MONITOR_MAX_DISKS)

enum control_request_type {
    /*
     * First, and only once. Disks follow the sources; one is writable if its descriptor is.
     * The guest is left paused, so that a stream can be in place before its first instruction.
     */
    CONTROL_BOOT = 1, /* sources: a kernel, and perhaps an initramfs */
    CONTROL_RESTORE,  /* sources: a whole snapshot, and perhaps one of the changes since */

    CONTROL_CONNECT,      /* join the socket to the guest's vsock port */
    CONTROL_ACCEPT,       /* join the socket to the guest's next call to the host's port */
    CONTROL_SAVE,         /* pause, write a whole snapshot to the file, and report */
    CONTROL_SAVE_CHANGES, /* likewise, with only the pages that the first source lacks */
    CONTROL_RESUME,
    CONTROL_CONSOLE,      /* report the console */
    CONTROL_COPY_CONSOLE, /* from now on, write it to the socket too. Its reader sets the pace */
    CONTROL_LIST_WRITTEN, /* as SAVE_CHANGES, but write only a list of the pages */
};

struct control_request {
    uint32_t version;
    uint32_t type;
    uint32_t port;
    uint32_t sources;
    uint32_t cpus;
    uint32_t reserved;
    uint64_t memory_bytes;
    char command_line[512];
};

enum control_report_type {
    REPORT_RUNNING = 1, /* code: the JAIL_* layers that are in place */
    REPORT_SAVED,       /* code: 0 or an errno */
    REPORT_CONSOLE,

    /* Last words. */
    REPORT_FAILED,       /* code: an errno. EBADMSG: a source is damaged. EDQUOT: out of memory */
    REPORT_GUEST_HALTED, /* it reset, crashed or did what the machine cannot */
    REPORT_VIOLATION,    /* code: the number of the system call that seccomp refused */
};

/* The layers of confinement that a host may lack. Seccomp is not among them. */
enum {
    JAIL_NAMESPACES = 1,
    JAIL_LANDLOCK = 2,
};

#define CONSOLE_SIZE 4096u

/* A packet ends after as much of `console` as is used. */
struct control_report {
    uint32_t version;
    uint32_t type;
    uint32_t code;
    char message[244];
    char console[CONSOLE_SIZE];
};

/* Whether `size` received bytes and `fd_count` descriptors make a well-formed request. */
bool control_request_valid(const struct control_request *request, size_t size, size_t fd_count);

#endif
