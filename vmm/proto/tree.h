/*
 * A file or a directory tree over a channel. Both ends use the same code.
 *
 *   tree := ENTRY(file) DATA... END  |  ENTRY(directory) tree... END  |  ENTRY(symbolic link)
 *
 * An entry names one component in the directory that is open, and no path is ever put together
 * from them. So there is no way to spell a place outside the tree.
 *
 * The functions here return 0 or a negative errno. A failure of the file system also sets the
 * outcome; if the outcome's code is still 0, it was the channel that failed.
 */
#ifndef MAYFLY_PROTO_TREE_H
#define MAYFLY_PROTO_TREE_H

#include <limits.h>
#include <sys/stat.h>

#include "messages.h"

#define TREE_MAX_DEPTH 200

/* Where a walk has got to, kept only to word its errors. */
struct trail {
    char path[PATH_MAX];
    size_t length;
    unsigned depth;
    struct outcome *outcome;
};

void trail_start(struct trail *trail, const char *path, struct outcome *outcome);

/* Returns a mark to give to trail_leave(). */
size_t trail_enter(struct trail *trail, const char *name);
void trail_leave(struct trail *trail, size_t mark);
int trail_fail(struct trail *trail, int code, const char *reason);

/* Makes a directory and any that are missing above it. Returns -1 with errno on failure. */
int make_path(const char *path, mode_t mode);
int make_parents(const char *path, mode_t mode);

/* Writes all of `data`. Returns -1 with errno on failure. */
int write_fully(int fd, const void *data, size_t size);

/* Queues an ENTRY for `path` in `directory`, calling it `name`. Returns -1 with errno on failure.
 */
int put_entry_at(struct channel *channel, int directory, const char *path, const char *name,
                 struct stat *status);

/* Sends the rest of a file as DATA frames. */
int tree_send_data(struct channel *channel, int file, struct trail *trail);

/* Sends what `path` leads to. Links below it are sent as links. */
int tree_send(struct channel *channel, const char *path, struct outcome *outcome);

struct tree_rules {
    bool hostile; /* follow no link that is in the way, and make nothing set-ID */
    uint64_t max_bytes;
    uint64_t max_entries;
    int64_t deadline_us; /* 0 is none */
};

/*
 * Makes `path` the tree that arrives. If that is a file and `path` is a directory, it is put
 * inside as `name`: the sender has no say in where the top of the tree goes.
 */
int tree_receive(struct channel *channel, const char *path, const char *name,
                 struct tree_rules rules, struct outcome *outcome);

#endif
