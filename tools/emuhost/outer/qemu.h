/* The daemon's QEMU process. */
#pragma once

#include "machine.h"

#include <stdbool.h>
#include <sys/types.h>

/* The caller owns the three descriptors, none of which blocks. */
struct qemu {
    pid_t pid;
    int console; /* what QEMU and the inner kernel print; it ends when QEMU has gone */
    int relay;
    int files;
};

/* Tries out bubblewrap. If it cannot be used, this says why. */
bool qemu_can_be_jailed(const struct machine *machine, struct failure *reason);

/* QEMU dies with the calling process. */
int qemu_start(struct qemu *qemu, const struct machine *machine, bool jailed,
               struct failure *failure);

/* Kills QEMU, if it runs, and waits until it has gone. */
void qemu_kill(struct qemu *qemu);
