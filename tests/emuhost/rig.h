/*
 * The daemon's server with one client, and the caller in the place of QEMU.
 *
 * The client has greeted, and has passed a stream and a writable file. The rig aborts if it cannot
 * be set up, if the read-only executable changes, or if a descriptor outlives the server.
 */
#pragma once

#include "server.h"

#define RIG_EXECUTABLE_TEXT "executable"

/* The ids that the server has chosen. */
enum {
    RIG_CONNECTION = 1,
    RIG_STREAM = 2,
    RIG_EXECUTABLE = 2,
    RIG_WRITABLE = 5,
};

struct rig {
    struct server server;
    int epoll;
    int ports[PORT_FILES + 1];                    /* QEMU's ends, by port number */
    int connection, stream, executable, writable; /* the client's */
    int descriptors_before;
};

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);

/* These let the server work until it has no more to do, and return its error. */
int rig_settle(struct rig *rig);
int rig_send_bytes(struct rig *rig, int port, const void *bytes, size_t length);
int rig_send_frame(struct rig *rig, int port, struct frame_header header, const void *payload);

/* Throws away what waits in a socket. */
void rig_discard(int socket);
