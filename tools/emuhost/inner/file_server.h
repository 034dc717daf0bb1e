/* The daemon's files, as a FUSE file system. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Mounts the file system and forks the process that serves it. */
pid_t file_server_start(void);

struct file_path {
    char text[32];
};

/* Where the file with this id appears. Unlinking it drops its cached pages, and nothing else. */
struct file_path file_server_path(uint64_t id);
