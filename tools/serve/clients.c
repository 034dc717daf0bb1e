/*
 * libmicrohttpd's own timeout will not do: it counts a command's silence as the client's, and gives
 * headers that trickle in for ever a new start with each byte.
 */
#include "clients.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "config.h"
#include "util.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, client) clients;

static void identify(struct client *client)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof(address);
    getsockname(client->socket, (struct sockaddr *)&address, &size);
    client->is_tcp = address.ss_family != AF_UNIX;

    struct ucred peer;
    size = sizeof(address);
    if (client->is_tcp && getpeername(client->socket, (struct sockaddr *)&address, &size) == 0) {
        getnameinfo((struct sockaddr *)&address, size, client->name, sizeof(client->name), NULL, 0,
                    NI_NUMERICHOST);
        /* A reader of events has no deadline, so the kernel must find out that it has gone. */
        setsockopt(client->socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    } else if (!client->is_tcp && getsockopt(client->socket, SOL_SOCKET, SO_PEERCRED, &peer,
                                             &(socklen_t){sizeof(peer)}) == 0) {
        snprintf(client->name, sizeof(client->name), "uid %u pid %d", peer.uid, peer.pid);
    }
}

struct client *client_add(int socket)
{
    struct client *client = must(calloc(1, sizeof(*client)));
    client->socket = socket;
    identify(client);
    client_must_move(client);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&clients, client, link);
    pthread_mutex_unlock(&lock);
    return client;
}

void client_remove(struct client *client)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(client, link);
    pthread_mutex_unlock(&lock);
    free(client);
}

void client_must_move(struct client *client)
{
    client->deadline_ms =
        config.client_timeout_ms ? now_ms() + (int64_t)config.client_timeout_ms : NEVER;
}

void client_may_wait(struct client *client)
{
    client->deadline_ms = NEVER;
}

struct pollfd client_hangup(const struct client *client)
{
    return (struct pollfd){.fd = client->socket, .events = client->is_tcp ? POLLRDHUP : 0};
}

bool client_has_left(const struct client *client)
{
    struct pollfd hangup = client_hangup(client);
    return poll(&hangup, 1, 0) > 0;
}

void clients_tend(void)
{
    int64_t now = now_ms();
    pthread_mutex_lock(&lock);
    for (struct client *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, link)) {
        if (client->deadline_ms < now)
            shutdown(client->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&lock);
}
