/* The other end of each connection: who it is, whether it is still there, and how long it has. */
#ifndef MAYFLY_SERVE_CLIENTS_H
#define MAYFLY_SERVE_CLIENTS_H

#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct client {
    int socket;
    bool is_tcp;
    char name[64]; /* "uid 1000 pid 42", or an address */
    _Atomic int64_t deadline_ms;
    LIST_ENTRY(client) link;
};

/* The socket stays the caller's, and must stay open until the client is removed. */
struct client *client_add(int socket);
void client_remove(struct client *client);

/* The next move is the client's, and its time starts now; or it is ours, and there is no limit. */
void client_must_move(struct client *client);
void client_may_wait(struct client *client);

/* What to poll for its leaving. Over TCP, a half-close cannot be told from that. */
struct pollfd client_hangup(const struct client *client);
bool client_has_left(const struct client *client);

/* Hangs up on those whose time is over. */
void clients_tend(void);

#endif
