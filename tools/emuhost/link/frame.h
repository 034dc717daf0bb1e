/*
 * What the daemon, outside QEMU, and the agent, inside it, say to each other.
 *
 * They share two links. One relays sockets. The other serves files, so that a page fault never
 * waits behind a stream, and the agent can open a file that its own file server provides.
 * The daemon chooses every id and uses none twice; a frame that names a forgotten id crossed the
 * news of its end, and is no error.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FRAME_VERSION 1

enum {
    PORT_RELAY = 1,
    PORT_FILES = 2,
};

enum frame_type {
    /* The relay link, about the emulated host. */
    FRAME_PING = 1, /* inwards */
    FRAME_PONG,     /* outwards; the id is FRAME_VERSION */
    FRAME_FORGET,   /* inwards; the file with this id will not be attached again */

    /* The relay link, about the monitor whose connection has this id. */
    FRAME_START,         /* inwards; struct attachment, the executable */
    FRAME_ATTACH_STREAM, /* inwards; struct attachment, to go with the next packet */
    FRAME_ATTACH_FILE,   /* inwards; likewise */
    FRAME_EXITED,        /* outwards */
    FRAME_CLOSE,         /* either way; the sender has dropped the connection and its streams */

    /* The relay link, either way, about the connection or stream with this id. */
    FRAME_DATA,   /* one packet, or some bytes of a stream */
    FRAME_CREDIT, /* uint32_t, the cost of data that has been delivered */
    FRAME_END,    /* the sender has no more data */
    FRAME_REFUSE, /* the sender takes no more data */

    /* The file link, about the file with this id. */
    FRAME_SIZE,    /* outwards */
    FRAME_READ,    /* outwards; struct extent */
    FRAME_WRITE,   /* outwards; struct extent, then its bytes */
    FRAME_RESIZE,  /* outwards; struct extent, which is empty and lies at the new end */
    FRAME_RELEASE, /* outwards; the monitor has closed this writable file */
    FRAME_RESULT,  /* inwards, to each of these; int64_t, a size or a negative errno. For a read,
                      the bytes follow, less any zeros at their end. */
};

struct frame_header {
    uint32_t type;
    uint32_t length; /* of the payload that follows */
    uint64_t id;
};

struct attachment {
    uint64_t id;
    uint64_t access; /* of a file: O_RDONLY, O_WRONLY or O_RDWR */
};

struct extent {
    uint64_t offset;
    uint64_t length;
};

#define EXTENT_MAX        (256 * 1024)
#define FRAME_MAX_PAYLOAD (sizeof(struct extent) + EXTENT_MAX)

/* A file's id tells the file server whether it may cache the file. */
static inline uint64_t file_id(uint64_t serial, bool writable)
{
    return serial << 1 | writable;
}

static inline bool file_is_writable(uint64_t id)
{
    return id & 1;
}
