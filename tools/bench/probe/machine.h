/* Our kernel, init and default image, under any monitor, with one CPU and 512 MiB. */
#ifndef MAYFLY_BENCH_MACHINE_H
#define MAYFLY_BENCH_MACHINE_H

#include <limits.h>

#include "messages.h"

struct machine {
    /* Returns a stream to a vsock port of the guest's, or -1 if nothing answered. */
    int (*call)(const struct machine *machine, uint32_t port);
    int process;
    void *context;
};

struct parts {
    char kernel[PATH_MAX], initramfs[PATH_MAX], image[PATH_MAX];
    char scratch[PATH_MAX]; /* a directory */
};

const struct parts *machine_parts(void);

/* Finds a program in PATH. */
bool machine_find(const char *name, char path[PATH_MAX]);

/* Reads init's word that it has booted, and closes the stream. */
void machine_await_init(int stream);

/* Returns false if init could not be reached. `channel` is open either way. */
bool machine_begin(const struct machine *machine, const char *const *argv, struct channel *channel);

/* Runs a program, which must succeed. It tries again until init is there to hear. */
void machine_run(const struct machine *machine, const char *const *argv);

void machine_stop(struct machine *machine);

/* Each returns once the guest can be called. A peer that is not installed gives false. */
void mayfly_machine(struct machine *machine, const char *const *allow);
bool qemu_boot(struct machine *machine);
bool firecracker_boot(struct machine *machine);

/* QEMU's snapshot, which the second maps copy-on-write. The guest may not be running yet. */
void qemu_make_template(void);
void qemu_restore(struct machine *machine);

#endif
