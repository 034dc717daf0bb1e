/* Turns a kernel that has just booted into a place where programs feel at home. */
#ifndef MAYFLY_INIT_SYSTEM_H
#define MAYFLY_INIT_SYSTEM_H

#include "messages.h"

/* Where payloads can read, and only init can change, the files that it passes to sessions. */
#define SPOOL_PATH "/dev/.mayfly"

/* Directories of file systems that are mounted nowhere, so only their holder can reach them. */
struct private_mounts {
    int cgroups;
    int spool;
};

int system_prepare(struct private_mounts *mounts, struct outcome *outcome);

/* Gives a new clone random numbers and a time of day of its own. */
int system_renew(const struct hello *hello);

#endif
