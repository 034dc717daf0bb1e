/* Bytes and descriptors through an AF_UNIX socket, without blocking and without SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PACKET_MAX_LENGTH      8192
#define PACKET_MAX_DESCRIPTORS 8

/* Owns each of its descriptors that is not -1. */
struct descriptors {
    int fds[PACKET_MAX_DESCRIPTORS];
    size_t count;
};

struct packet {
    uint8_t bytes[PACKET_MAX_LENGTH];
    size_t length;
    struct descriptors descriptors;
};

/* Passes ownership of one descriptor to the caller. */
int descriptors_take(struct descriptors *descriptors, size_t index);
void descriptors_close(struct descriptors *descriptors);

/* Returns 0, -EAGAIN, -EPIPE after the last packet, or -EMSGSIZE if it exceeds the limits. */
int packet_receive(int socket, struct packet *packet);

/* Returns the count sent or a negative errno. It serves streams too. */
ssize_t packet_send(int socket, const void *bytes, size_t length,
                    const struct descriptors *descriptors);

/* Makes the peer's writes fail, and discards what it has written. */
void socket_refuse_input(int socket);

/* Returns which of POLLRDHUP and POLLHUP hold now. */
int socket_hangups(int socket);
