/*
 * The machine that a controller describes, one request at a time. Each function returns 0, or a
 * negative errno with the fault in mayfly_error(), and then has changed nothing.
 */
#ifndef MAYFLY_FIRECRACKER_PLAN_H
#define MAYFLY_FIRECRACKER_PLAN_H

#include <jansson.h>

#include "control.h"

#define COMMAND_LINE_SIZE sizeof(((struct control_request *)0)->command_line)
#define NAME_SIZE         65

struct drive {
    char id[NAME_SIZE];
    char partition[NAME_SIZE]; /* a UUID, or "" */
    bool is_root, is_read_only;
    int file;
};

struct plan {
    int kernel, initrd; /* -1 until they are given, as is `vsock` */
    char boot_args[COMMAND_LINE_SIZE];
    uint32_t cpus, memory_mib;
    struct drive drives[MONITOR_MAX_DISKS]; /* in the guest's order */
    unsigned drive_count;
    int vsock; /* listening */
    char *vsock_path;
};

#define PLAN_DEFAULTS                                                                              \
    ((struct plan){.kernel = -1, .initrd = -1, .vsock = -1, .cpus = 1, .memory_mib = 128})

/* `id` is the path's last part, for the routes that have one. */
typedef int plan_fn(struct plan *plan, json_t *body, const char *id);

plan_fn plan_boot_source, plan_drive, plan_machine_config, plan_vsock;

int plan_command_line(const struct plan *plan, char line[COMMAND_LINE_SIZE]);

/* As json_unpack(), but that a field which is not named is a fault. */
int unpack_body(json_t *body, const char *format, ...);

#endif
