/*
 * What the library and init say to each other.
 *
 * The library opens one connection for each request, and sends HELLO and then:
 *
 *   PING      <- DONE
 *   FREEZE    <- DONE, and payloads stay frozen until the connection closes
 *   COMMAND   then STDIN, END, SIGNAL, RESIZE  <- STDOUT, STDERR, VALUE, CREDIT, and last VERDICT
 *   NETWORK   <- DONE, and init expects the egress process (tunnels.h)
 *   FILE      as each file_operation says
 *
 * A saved snapshot holds the init of its day. So numbers here never change, fields are only added
 * at the end of a body, and a reader ignores what it does not know there.
 */
#ifndef MAYFLY_PROTO_MESSAGES_H
#define MAYFLY_PROTO_MESSAGES_H

#include "channel.h"

/* Init listens on the first. It calls the host once on the second, with DONE, after booting. */
#define INIT_PORT  1
#define READY_PORT 1

#define COMMAND_MAX  (8u << 20)
#define STDIN_WINDOW (256u << 10) /* how far STDIN may run ahead of CREDIT */
#define MAX_ULIMITS  16

enum frame_type {
    FRAME_HELLO = 1,
    FRAME_PING,
    FRAME_FREEZE,
    FRAME_COMMAND,
    FRAME_FILE,
    FRAME_DONE,
    FRAME_STDIN,  /* bytes */
    FRAME_END,    /* of stdin, of a file's data, or of a directory's entries */
    FRAME_SIGNAL, /* u32 */
    FRAME_RESIZE, /* u32 rows, u32 columns */
    FRAME_STDOUT, /* bytes */
    FRAME_STDERR, /* bytes */
    FRAME_VALUE,  /* bytes: Python's last value, all in one frame */
    FRAME_CREDIT, /* u32: how many more bytes of stdin have been consumed */
    FRAME_VERDICT,
    FRAME_ENTRY,
    FRAME_DATA,    /* bytes of a file */
    FRAME_NETWORK, /* u32 NETWORK_* flags, then a u32 for each range of ports */
    FRAME_DIAL,    /* tunnels.h has these three */
    FRAME_REFUSED,
    FRAME_DELIVERED,
};

/* Ask the host, too, about a loopback port on which nothing in the guest is listening. */
#define NETWORK_HOST_LOOPBACK 1u

/* The ranges cover each loopback port that a rule opens. One is its first << 16 | its last. */
#define NETWORK_PORT_RANGES 16

/*
 * Each get_ function returns false for a malformed body. The strings that it gives point into the
 * frame, and are "" where there are none.
 */

/* A clone has a higher epoch than what it was cloned from, and that is how init learns of it. */
struct hello {
    uint64_t epoch;
    uint64_t time_ns; /* since 1970 */
    uint8_t seed[32];
};

void put_hello(struct channel *channel, const struct hello *hello);
bool get_hello(struct wire_reader body, struct hello *hello);

/* How a request ended. */
struct outcome {
    int code; /* 0 or an errno */
    char text[768];
};

/* Sets the outcome to `code` and "SUBJECT: REASON", or to errno's words if `reason` is NULL. */
int outcome_fail(struct outcome *outcome, int code, const char *subject, const char *reason);

void put_done(struct channel *channel, const struct outcome *outcome);
bool get_done(struct wire_reader body, struct outcome *outcome);

enum command_language {
    LANGUAGE_PROGRAM,
    LANGUAGE_SHELL,
    LANGUAGE_PYTHON
};

enum {
    COMMAND_STDIN = 1,
    COMMAND_TERMINAL = 2,
};

struct command {
    uint32_t language;
    uint32_t flags;
    uint32_t rows, columns;
    uint64_t timeout_ms, cpu_time_ms, memory_bytes, max_output_bytes; /* 0: no limit */
    uint32_t pids;
    uint32_t ulimit_count;
    struct {
        uint32_t resource;
        uint64_t soft, hard;
    } ulimits[MAX_ULIMITS];
    const char *user, *directory, *session, *code;
    const char *const *argv, *const *env; /* end with NULL */
};

void put_command(struct channel *channel, const struct command *command);

/* Allocates the two arrays, whether or not it succeeds; command_free() frees them. */
bool get_command(struct wire_reader body, struct command *command);
void command_free(struct command *command);

enum ending {
    ENDED_BY_EXIT,   /* code: 0 to 255 */
    ENDED_BY_SIGNAL, /* code: the signal, as for the next three */
    ENDED_BY_TIMEOUT,
    ENDED_BY_CPU_TIME,
    ENDED_BY_OOM,
    NEVER_STARTED, /* code: 125, 126 or 127 */
};

struct verdict {
    uint32_t ending;
    uint32_t code;
    uint64_t output_bytes[2];
    uint64_t wall_ms, cpu_ms, peak_memory_bytes;
    bool session_ended;
    const char *message;
};

void put_verdict(struct channel *channel, const struct verdict *verdict);
bool get_verdict(struct wire_reader body, struct verdict *verdict);

enum file_operation {
    FILE_READ,        /* <- DONE, DATA..., DONE */
    FILE_WRITE,       /* <- DONE; DATA..., END; <- DONE */
    FILE_APPEND,      /* likewise */
    FILE_STAT,        /* <- ENTRY, DONE */
    FILE_LIST,        /* <- ENTRY..., DONE */
    FILE_REMOVE,      /* <- DONE */
    FILE_REMOVE_TREE, /* <- DONE */
    FILE_TREE_IN,     /* a tree; <- DONE */
    FILE_TREE_OUT,    /* <- a tree, or DONE where it fails */
};

struct file_request {
    uint32_t operation;
    uint32_t permissions;
    const char *path;
    const char *name; /* FILE_TREE_IN: what to call a file that goes into a directory */
};

void put_file_request(struct channel *channel, const struct file_request *request);
bool get_file_request(struct wire_reader body, struct file_request *request);

struct entry {
    uint32_t mode, uid, gid;
    uint64_t size;
    int64_t modified_ns;
    const char *name; /* always one component of a path, and neither "." nor ".." */
    const char *link_target;
};

void put_entry(struct channel *channel, const struct entry *entry);
bool get_entry(struct wire_reader body, struct entry *entry);

#endif
