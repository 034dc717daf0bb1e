/*
 * Answers the kernel's FUSE requests, one at a time, by asking the daemon.
 *
 * The file system is one directory in which a file's name and node number are both its id, so the
 * server keeps no state. A read-only id stands for the same bytes for ever: its name, attributes
 * and pages stay cached from one monitor to the next. A writable file is never cached.
 */
#include "file_server.h"

#include "boot.h"
#include "frame.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define MOUNT_POINT     "/files"
#define FOREVER_SECONDS (10ULL * 365 * 24 * 60 * 60)
#define PAGE            4096

/* The oldest protocol that lets a request exceed 128 KiB. */
#define FUSE_MINOR 28

struct request {
    struct fuse_in_header header;
    union {
        struct fuse_init_in init;
        struct fuse_setattr_in setattr;
        struct fuse_read_in read;
        struct fuse_write_in write; /* the bytes follow */
        char name[sizeof(struct fuse_write_in) + EXTENT_MAX];
    };
};

struct question {
    struct frame_header header;
    struct extent extent; /* for a write, the bytes follow */
};

struct answer {
    struct frame_header header;
    int64_t result;
    uint8_t bytes[EXTENT_MAX];
};

struct file_server {
    int fuse;
    int port;
    struct request request;
    struct answer answer;
};

struct file_path file_server_path(uint64_t id)
{
    struct file_path path;
    snprintf(path.text, sizeof path.text, MOUNT_POINT "/%" PRIu64, id);
    return path;
}

/* Sends the question and the bytes after it, and returns the daemon's result. */
static int64_t exchange(struct file_server *server, const struct question *question)
{
    size_t length = sizeof question->header + question->header.length;
    for (size_t done = 0; done < length;)
        done += must(write(server->port, (const char *)question + done, length - done),
                     "write to the daemon");

    struct answer *answer = &server->answer;
    size_t done = 0;
    while (done < sizeof answer->header || done < sizeof answer->header + answer->header.length) {
        ssize_t count = read(server->port, (char *)answer + done, sizeof *answer - done);
        if (count <= 0)
            boot_stop();
        done += count;
    }
    return answer->result;
}

static int64_t ask(struct file_server *server, enum frame_type type, uint64_t id)
{
    return exchange(server, &(struct question){.header = {.type = type, .id = id}});
}

/* Replies with `length` bytes followed by `padding` zeros. */
static void reply_padded(struct file_server *server, int error, const void *bytes, size_t length,
                         size_t padding)
{
    static uint8_t zeros[EXTENT_MAX];
    struct fuse_out_header header = {
        .len = sizeof header + length + padding,
        .error = error,
        .unique = server->request.header.unique,
    };
    struct iovec parts[] = {{&header, sizeof header}, {(void *)bytes, length}, {zeros, padding}};
    /* ENOENT means that the request's process was killed meanwhile. */
    if (writev(server->fuse, parts, 3) < 0 && errno != ENOENT)
        boot_fail("cannot answer FUSE request %u: %m", server->request.header.opcode);
}

static void reply(struct file_server *server, const void *bytes, size_t length)
{
    reply_padded(server, 0, bytes, length, 0);
}

static void reply_status(struct file_server *server, int error)
{
    reply_padded(server, error, NULL, 0, 0);
}

static void serve_init(struct file_server *server)
{
    struct fuse_init_out out = {
        .major = FUSE_KERNEL_VERSION,
        .minor = FUSE_MINOR,
        .max_readahead = server->request.init.max_readahead,
        .flags = FUSE_ASYNC_READ | FUSE_BIG_WRITES | FUSE_MAX_PAGES,
        .max_write = EXTENT_MAX,
        .max_pages = EXTENT_MAX / PAGE,
    };
    reply(server, &out, sizeof out);
}

static int describe(struct file_server *server, uint64_t id, struct fuse_attr *attributes)
{
    int64_t size = id == FUSE_ROOT_ID ? 0 : ask(server, FRAME_SIZE, id);
    if (size < 0)
        return size;
    *attributes = (struct fuse_attr){
        .ino = id,
        .size = size,
        .blocks = (size + 511ULL) / 512,
        .mode = (id == FUSE_ROOT_ID ? S_IFDIR : S_IFREG) | 0700,
        .nlink = 1,
    };
    return 0;
}

static uint64_t attribute_lifetime(uint64_t id)
{
    return file_is_writable(id) ? 0 : FOREVER_SECONDS;
}

static void serve_lookup(struct file_server *server)
{
    uint64_t id = strtoull(server->request.name, NULL, 10);
    struct fuse_entry_out out = {
        .nodeid = id, .entry_valid = FOREVER_SECONDS, .attr_valid = attribute_lifetime(id)};
    int error = describe(server, id, &out.attr);
    reply_padded(server, error, &out, error ? 0 : sizeof out, 0);
}

static void serve_getattr(struct file_server *server, uint64_t id)
{
    struct fuse_attr_out out = {.attr_valid = attribute_lifetime(id)};
    int error = describe(server, id, &out.attr);
    reply_padded(server, error, &out, error ? 0 : sizeof out, 0);
}

/* Of a file's attributes, only its size can be changed. */
static void serve_setattr(struct file_server *server, uint64_t id)
{
    struct question question = {
        .header = {.type = FRAME_RESIZE, .length = sizeof question.extent, .id = id},
        .extent = {.offset = server->request.setattr.size},
    };
    int error = server->request.setattr.valid & FATTR_SIZE ? exchange(server, &question) : -EPERM;
    if (error)
        reply_status(server, error);
    else
        serve_getattr(server, id);
}

static void serve_open(struct file_server *server, uint64_t id)
{
    struct fuse_open_out out = {
        .open_flags = file_is_writable(id) ? FOPEN_DIRECT_IO : FOPEN_KEEP_CACHE,
    };
    reply(server, &out, sizeof out);
}

static void serve_read(struct file_server *server, uint64_t id)
{
    struct question question = {
        .header = {.type = FRAME_READ, .length = sizeof question.extent, .id = id},
        .extent = {server->request.read.offset, server->request.read.size},
    };
    int64_t count = exchange(server, &question);
    size_t sent = server->answer.header.length - sizeof server->answer.result;
    if (count < 0)
        reply_status(server, count);
    else
        reply_padded(server, 0, server->answer.bytes, sent, count - sent);
}

static void serve_write(struct file_server *server, uint64_t id)
{
    struct extent extent = {server->request.write.offset, server->request.write.size};
    struct question question = {
        .header = {.type = FRAME_WRITE, .length = sizeof extent + extent.length, .id = id},
        .extent = extent,
    };
    /* The question overwrites the end of the kernel's header, so the bytes need not move. */
    _Static_assert(sizeof question <= sizeof server->request.write, "the question must fit");
    void *place = server->request.name + sizeof server->request.write - sizeof question;
    int64_t count = exchange(server, memcpy(place, &question, sizeof question));
    if (count < 0)
        reply_status(server, count);
    else
        reply(server, &(struct fuse_write_out){.size = count}, sizeof(struct fuse_write_out));
}

static void serve_release(struct file_server *server, uint64_t id)
{
    if (file_is_writable(id))
        ask(server, FRAME_RELEASE, id);
    reply_status(server, 0);
}

static void serve(struct file_server *server)
{
    uint64_t id = server->request.header.nodeid;
    switch (server->request.header.opcode) {
    case FUSE_INIT:
        serve_init(server);
        break;
    case FUSE_LOOKUP:
        serve_lookup(server);
        break;
    case FUSE_GETATTR:
        serve_getattr(server, id);
        break;
    case FUSE_SETATTR:
        serve_setattr(server, id);
        break;
    case FUSE_OPEN:
        serve_open(server, id);
        break;
    case FUSE_READ:
        serve_read(server, id);
        break;
    case FUSE_WRITE:
        serve_write(server, id);
        break;
    case FUSE_RELEASE:
        serve_release(server, id);
        break;
    case FUSE_UNLINK:
        reply_status(server, 0);
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        break; /* these take no reply */
    default:
        /* The kernel then stops asking, and lets a flush or an fsync succeed. */
        reply_status(server, -ENOSYS);
    }
}

pid_t file_server_start(void)
{
    static struct file_server server;
    server.port = boot_open_port(PORT_FILES, 0);
    server.fuse = must(open("/dev/fuse", O_RDWR | O_CLOEXEC), "open /dev/fuse");

    /* allow_other: a monitor goes on using its files from a user namespace of its own. */
    char options[128];
    snprintf(options, sizeof options,
             "fd=%d,rootmode=40700,user_id=0,group_id=0,allow_other,max_read=%d", server.fuse,
             EXTENT_MAX);
    boot_mount("files", MOUNT_POINT, "fuse", MS_NOATIME, options);

    pid_t pid = must(fork(), "fork");
    if (pid > 0) {
        close(server.port);
        close(server.fuse);
        return pid;
    }
    boot_write_file("/proc/self/oom_score_adj", "-1000");
    boot_raise_priority();
    for (;;) {
        must(read(server.fuse, &server.request, sizeof server.request), "read a FUSE request");
        serve(&server);
    }
}
