/*
 * The files that clients have lent to their monitors, and the service that reads and writes them.
 *
 * The emulated host can reach a file only while a grant for it lasts, and only as the client's
 * own descriptor allows.
 */
#pragma once

#include "link.h"
#include "list.h"

/* How many read-only files may stay cached inside. */
#define FILES_REMEMBERED 64

/* What tells one content from another. A reused inode number differs in generation or birth. */
struct identity {
    uint64_t device, inode, generation, size;
    uint64_t modified_ns, born_ns;
};

/* It holds no descriptor, so it keeps no deleted file alive. */
struct remembered_file {
    struct identity identity;
    uint64_t id; /* 0 in an empty slot */
    uint64_t last_use;
};

struct files {
    struct link link;
    struct link *relay_link; /* for FRAME_FORGET, which must not overtake an attachment */
    struct list grants;
    struct remembered_file remembered[FILES_REMEMBERED];
    uint64_t grant_count; /* ever made; it serves as a clock and as a source of ids */
};

/* Takes fd. To close the service, revoke every grant and then close its link. */
int files_open(struct files *files, int epoll, int fd, struct link *relay_link);

/* Takes fd, even on failure, and says how the agent is to open it. */
int files_grant(struct files *files, uint64_t owner, int fd, struct attachment *attachment);
void files_revoke(struct files *files, uint64_t owner);

/* Answers the requests that have arrived, and returns the link's error. */
int files_step(struct files *files);
