/* Serves clients' connections over the two links to the emulated host. */
#pragma once

#include "files.h"
#include "relay.h"

struct server {
    struct relay relay;
    struct files files;
    struct list clients;
    uint64_t last_id;
    bool awaiting_pong;
};

/* Takes both descriptors, which must not block. Call server_close even after a failure. */
int server_open(struct server *server, int epoll, int relay_fd, int files_fd);
void server_close(struct server *server);

/* Takes a client's connection. If it cannot be served, it is closed. */
void server_adopt(struct server *server, int socket);

/* Asks the agent for a sign of life, which clears `awaiting_pong`. */
void server_ping(struct server *server);

/* Does a bounded amount of work. After a failure the emulated host is of no more use. */
int server_step(struct server *server);

/* Whether another step has work to do without a new event. */
bool server_is_busy(const struct server *server);
