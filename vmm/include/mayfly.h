/*
 * libmayfly: run untrusted code in Linux microVMs.
 *
 * Errors. A function that returns int gives 0 (or a count) on success and a negative errno on
 * failure, and then mayfly_error() holds one line with the cause.
 *
 * Threads. Any function may be called from any thread, and a sandbox may be used by many at once.
 * The caller's only duty is not to use a handle during or after the call that frees it. The
 * library never prints, exits, raises SIGPIPE or installs a signal handler, and all of its
 * descriptors are close-on-exec.
 *
 * Structures. Those that the caller fills begin with `size`; set it to sizeof and leave the
 * fields that you do not care about zero. Those that the library hands out grow at the end.
 */
#ifndef MAYFLY_H
#define MAYFLY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The cause of this thread's latest failure. Valid until the thread's next call. */
const char *mayfly_error(void);

/* --- Sandboxes --- */

typedef struct mayfly_sandbox mayfly_sandbox;

enum mayfly_accel {
    MAYFLY_ACCEL_DEFAULT,  /* what $MAYFLY_ACCEL says, and otherwise KVM */
    MAYFLY_ACCEL_KVM,      /* hardware virtualization, or -ENODEV with the reason */
    MAYFLY_ACCEL_EMULATED, /* a host emulated by QEMU: slow, and not a security boundary */
    MAYFLY_ACCEL_AUTO,     /* KVM where it works, and otherwise the emulated host */
};

/* What stands between a sandbox and the host. docs/tiers.md says how they differ. */
enum mayfly_tier {
    MAYFLY_TIER_DEFAULT, /* what `risk` or else $MAYFLY_TIER chooses, and otherwise the microVM */
    MAYFLY_TIER_MICROVM,
    MAYFLY_TIER_GVISOR,
    MAYFLY_TIER_CONTAINER, /* shares the host's kernel, and meets no risk */
    MAYFLY_TIER_WASM,      /* runs WASI modules that are copied in, and has no image */
};

/* Chooses the cheapest tier that this host has and that is strong enough, or checks a named one. */
enum mayfly_risk {
    MAYFLY_RISK_UNSTATED,
    MAYFLY_RISK_LOW,  /* a microVM on hardware, gVisor or WebAssembly */
    MAYFLY_RISK_HIGH, /* a microVM on hardware */
};

struct mayfly_options {
    size_t size;
    const char *image;     /* a name from `mayfly image ls`; NULL means "default" */
    const char *snapshot;  /* start from this saved sandbox; its image and shape then apply */
    uint64_t memory_bytes; /* 0 means 512 MiB */
    uint64_t disk_bytes;   /* keep written files on a scratch disk; 0 keeps them in memory */
    uint32_t cpus;         /* 0 means 1 */
    enum mayfly_accel accel;
    bool cold; /* boot, instead of cloning a template */

    /*
     * Where its programs may make TCP connections to, ending with NULL. Each is a name, "*.suffix",
     * an address, a CIDR range or "public", and perhaps ":ports". With none, it has no network.
     */
    const char *const *allow;

    /* A tier that the host lacks is -ENODEV, and a feature that a tier lacks is -ENOTSUP. */
    enum mayfly_tier tier;
    enum mayfly_risk risk;
};

/*
 * Starts a sandbox. `options` may be NULL. The first sandbox of a shape boots a template, which
 * takes a while; later ones are clones of it. A sandbox never outlives the calling process.
 */
int mayfly_create(const struct mayfly_options *options, mayfly_sandbox **sandbox);

/*
 * Ends a sandbox and frees its handle, without waiting for the host to tear the machine down.
 * Its execs and files fail from then on, and must still be freed. NULL is accepted.
 */
void mayfly_destroy(mayfly_sandbox *sandbox);

/* Ends a sandbox but keeps its handle, so that other threads' calls on it fail at once. */
void mayfly_kill(mayfly_sandbox *sandbox);

/* False once a sandbox has been killed, or its guest or its monitor has died. Never blocks. */
bool mayfly_alive(const mayfly_sandbox *sandbox);

struct mayfly_footprint {
    size_t size;
    uint64_t memory_bytes; /* as the guest sees them, like the next two */
    uint64_t disk_bytes;
    uint32_t cpus;

    /*
     * The host's memory that this sandbox shares with no other: the pages that it has written, and
     * their page tables. Where that cannot be seen, as on the emulated host and in the other tiers,
     * it is `memory_bytes`.
     */
    uint64_t host_memory_bytes;
};

/* Fills in all but `size`. Never waits for the guest. */
int mayfly_measure(const mayfly_sandbox *sandbox, struct mayfly_footprint *footprint);

/* What it runs under: "kvm", "emulated", "gvisor", "container" or "wasm". */
const char *mayfly_isolation(const mayfly_sandbox *sandbox);

/*
 * Makes `count` independent copies of a sandbox, with its processes, memory and files as of one
 * instant. Makes all or none. In the copies, running execs go on in the background. They are
 * allowed the same destinations, but have none of its connections or published ports.
 */
int mayfly_fork(mayfly_sandbox *sandbox, size_t count, mayfly_sandbox *forks[]);

/* Saves a sandbox under a name, atomically replacing any snapshot of that name. It runs on. */
int mayfly_save(mayfly_sandbox *sandbox, const char *name);

/* Deletes a saved snapshot. Sandboxes that were started from it run on. */
int mayfly_forget(const char *name);

/*
 * Carries TCP connections from a port of the host's to a server on the guest's loopback, until the
 * sandbox ends. `host_address` NULL means 127.0.0.1, and `host_port` 0 any. Returns the host's
 * port.
 */
int mayfly_publish(mayfly_sandbox *sandbox, const char *host_address, uint16_t host_port,
                   uint16_t guest_port);

/* --- Commands --- */

enum mayfly_language {
    MAYFLY_PROGRAM, /* run `argv` */
    MAYFLY_SHELL,   /* run `code` in a shell that keeps its directory and variables */
    MAYFLY_PYTHON,  /* run `code` in an interpreter that keeps its variables */
};

struct mayfly_ulimit {
    int resource; /* RLIMIT_NOFILE and the like */
    uint64_t soft;
    uint64_t hard; /* UINT64_MAX means unlimited */
};

/*
 * For a shell or an interpreter, `env`, `directory`, `user`, `memory_bytes`, `pids` and `ulimits`
 * come from the command that starts the session, and a terminal or stdin cannot be had.
 */
struct mayfly_command {
    size_t size;
    enum mayfly_language language;
    const char *const *argv; /* ends with NULL; argv[0] is looked up in the guest's PATH */
    const char *code;
    const char *session; /* which shell or interpreter; NULL is the usual one */

    const char *const *env; /* "KEY=VALUE", ending with NULL; added to the image's */
    const char *directory;  /* made if missing; NULL means the image's */
    const char *user;       /* "name", "uid", "name:group" or "uid:gid"; NULL means the image's */

    /* Limits on the command and all its descendants. 0 means none. */
    uint64_t timeout_ms;
    uint64_t cpu_time_ms;
    uint64_t memory_bytes;
    uint64_t max_output_bytes; /* for each stream; in mayfly_run(), 0 means 16 MiB */
    uint32_t pids;             /* processes and threads; 0 means 1024 */
    const struct mayfly_ulimit *ulimits;
    size_t ulimit_count;

    /* stdin gives `input` and then end-of-file, unless `open_stdin` keeps it open for more. */
    const void *input;
    size_t input_size;
    bool open_stdin;

    /* Run on a terminal. All output is then stdout. A size of 0 means 24 by 80. */
    bool terminal;
    uint16_t rows;
    uint16_t columns;
};

enum mayfly_status {
    MAYFLY_EXITED,
    MAYFLY_SIGNALED,
    MAYFLY_TIMEOUT, /* out of wall or CPU time */
    MAYFLY_OOM,
    MAYFLY_ERROR, /* the command did not start, or the guest failed under it */
};

struct mayfly_output {
    const char *data; /* mayfly_run() only. Any bytes; a NUL follows the last */
    size_t size;
    uint64_t total_bytes; /* how much the command wrote */
    bool truncated;       /* some of it was over the limit, and dropped */
};

/* An attempt by the sandbox to connect to something, as the host recorded it. */
struct mayfly_connection {
    const struct mayfly_connection *next;
    const char *destination; /* "HOST:PORT", as the guest asked for it */
    const char *address;     /* what was connected to or refused; NULL if it got no address */
    const char *verdict;     /* "allowed", "refused" or "failed" */
    const char *reason;      /* NULL if it was allowed */
    uint64_t bytes_sent;
    uint64_t bytes_received;
};

struct mayfly_result {
    enum mayfly_status status;
    int exit_code; /* as a shell gives it: 128+N, 124 timeout, 125 error, 126, 127 */
    int signal;    /* what ended the command, or 0 */
    struct mayfly_output out;
    struct mayfly_output err;
    uint64_t wall_ms;
    uint64_t cpu_ms;
    uint64_t peak_memory_bytes;
    const char *isolation;
    const char *message; /* one line on an error, a timeout, an OOM or a trap; otherwise NULL */
    const char *console; /* the kernel's last lines if the guest died or hung; otherwise NULL */
    const char *value;   /* Python: repr() of the last expression; otherwise NULL */
    bool session_ended;  /* the shell or interpreter is gone; the next command starts a new one */

    /* The last 256 that the sandbox began while the command ran, oldest first, and how many more.
     */
    const struct mayfly_connection *connections;
    uint64_t connections_dropped;
};

/*
 * Runs a command to its end and collects its output. Returns 0 whenever there is a result, even
 * one whose status is MAYFLY_ERROR. Processes that the command leaves behind live on.
 */
int mayfly_run(mayfly_sandbox *sandbox, const struct mayfly_command *command,
               struct mayfly_result **result);

/* Frees what mayfly_run() gave. NULL is accepted. */
void mayfly_result_free(struct mayfly_result *result);

/* --- Commands, as they run --- */

typedef struct mayfly_exec mayfly_exec;

enum mayfly_event_type {
    MAYFLY_STDOUT,
    MAYFLY_STDERR,
    MAYFLY_WRITABLE, /* mayfly_exec_write() gave -EAGAIN, and would now take more */
    MAYFLY_DONE,     /* always last, and repeated if asked again */
};

struct mayfly_event {
    enum mayfly_event_type type;
    const void *data; /* valid until the next call of mayfly_exec_next() */
    size_t size;
    const struct mayfly_result *result; /* with MAYFLY_DONE; valid until the exec is freed */
};

/* Starts a command without waiting for the guest. Output that is not read holds the command up. */
int mayfly_exec_start(mayfly_sandbox *sandbox, const struct mayfly_command *command,
                      mayfly_exec **exec);

/*
 * Gets the next event, waiting up to `timeout_ms` (-1: as long as it takes). Returns 1 with an
 * event and 0 without. Only one thread at a time may call it for a given exec.
 */
int mayfly_exec_next(mayfly_exec *exec, struct mayfly_event *event, int timeout_ms);

/* A descriptor that polls readable when mayfly_exec_next() has work. Do not read or close it. */
int mayfly_exec_fd(const mayfly_exec *exec);

/* Sends to an open stdin, and never blocks. Returns how much was taken, -EAGAIN or -EPIPE. */
ssize_t mayfly_exec_write(mayfly_exec *exec, const void *data, size_t size);

/* Ends stdin after what was written. On a terminal, types the end-of-file character. */
int mayfly_exec_close_stdin(mayfly_exec *exec);

/* Signals the command's process group. SIGKILL ends all its descendants. */
int mayfly_exec_signal(mayfly_exec *exec, int signal);

/* Sets the size of the command's terminal. */
int mayfly_exec_resize(mayfly_exec *exec, uint16_t rows, uint16_t columns);

/* Frees an exec, killing the command if it has not ended. NULL is accepted. */
void mayfly_exec_free(mayfly_exec *exec);

/*
 * --- Files ---
 *
 * These block, and act as the guest's root. A relative guest path starts at the image's working
 * directory. A failure in the guest returns the guest's errno, and the message names the path.
 */

typedef struct mayfly_file mayfly_file;

enum mayfly_file_mode {
    MAYFLY_READ,
    MAYFLY_WRITE,  /* create, with any missing directories, or truncate */
    MAYFLY_APPEND, /* create likewise, or add to the end */
};

/* Opens a regular file for streaming. `permissions` apply if it is created; 0 means 0644. */
int mayfly_file_open(mayfly_sandbox *sandbox, const char *path, enum mayfly_file_mode mode,
                     mode_t permissions, mayfly_file **file);

/* Returns how much was read, which is 0 only at the end. One thread at a time for a file. */
ssize_t mayfly_file_read(mayfly_file *file, void *data, size_t size);

/* Writes all of `data`. A failure may not show until a later write or the close. */
int mayfly_file_write(mayfly_file *file, const void *data, size_t size);

/* Frees the handle. 0 means that everything written is in the file. NULL is accepted. */
int mayfly_file_close(mayfly_file *file);

struct mayfly_entry {
    const char *name;
    const char *link_target; /* NULL unless it is a symbolic link */
    uint32_t mode;           /* type and permissions, as st_mode */
    uint32_t uid;
    uint32_t gid;
    uint64_t size;
    int64_t modified_ns; /* since 1970 */
};

/* Receives an entry that is valid for the call. A nonzero return ends the work and is returned. */
typedef int mayfly_entry_fn(void *context, const struct mayfly_entry *entry);

/* Describes one path, not following a link at its end. */
int mayfly_stat(mayfly_sandbox *sandbox, const char *path, mayfly_entry_fn *found, void *context);

/* Describes each entry of a directory, in no order, without "." and "..". */
int mayfly_list(mayfly_sandbox *sandbox, const char *path, mayfly_entry_fn *found, void *context);

/* Removes a file, a link or an empty directory; with `recursive`, a whole tree. */
int mayfly_remove(mayfly_sandbox *sandbox, const char *path, bool recursive);

/* Makes a directory and any missing above it. One that exists is left alone. 0 means 0755. */
int mayfly_make_directory(mayfly_sandbox *sandbox, const char *path, mode_t permissions);

/* Makes a symbolic link, with any missing directories. It replaces a file or a link. */
int mayfly_make_link(mayfly_sandbox *sandbox, const char *path, const char *target);

/*
 * Copies a file or a tree, with modes, times and symbolic links, so that the destination is the
 * copy. A directory is merged into an existing one; a file whose destination is a directory goes
 * inside it. Missing parents are made. Devices, sockets and FIFOs are left out.
 */
int mayfly_copy_in(mayfly_sandbox *sandbox, const char *host_path, const char *guest_path);

struct mayfly_copy_limits {
    size_t size;
    uint64_t bytes;   /* 0 means 4 GiB */
    uint64_t entries; /* 0 means a million */
    uint32_t seconds; /* 0 means half an hour; going over is -ETIMEDOUT */
};

/*
 * As mayfly_copy_in(), for a tree that is taken to be hostile: nothing lands outside `host_path`,
 * set-ID bits are dropped, and going over `limits` (which may be NULL) is -EFBIG.
 */
int mayfly_copy_out(mayfly_sandbox *sandbox, const char *guest_path, const char *host_path,
                    const struct mayfly_copy_limits *limits);

/* --- This host --- */

struct mayfly_finding {
    const char *subject; /* "kvm", "image", "seccomp", ... */
    bool ok;
    const char *detail; /* what was found and, if it is not ok, the cure */
};

typedef void mayfly_finding_fn(void *context, const struct mayfly_finding *finding);

/* Examines the host: all of it, or only `subject`. Returns how many findings were not ok. */
int mayfly_examine(const char *subject, mayfly_finding_fn *found, void *context);

enum mayfly_place {
    MAYFLY_IMAGES,
    MAYFLY_SNAPSHOTS,
    MAYFLY_INSTALLED, /* the monitor, the kernel and mayfly's other parts */
    MAYFLY_SOCKETS,   /* private to this user */
};

/*
 * Gives the path that `name` has or would have in a place, or with NULL the place's directory,
 * which is made if missing. A name that cannot be used is -EINVAL. Free the path with free().
 */
int mayfly_path(enum mayfly_place place, const char *name, char **path);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
