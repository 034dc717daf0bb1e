/* A client's life in the daemon: its greeting, the descriptors that it passes, and its end. */
#include "server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The first packet. Its last byte is the version, and it carries the monitor's executable. */
static const char GREETING[8] = "mayfly\0\1";

struct client {
    struct channel connection;
    struct list in_server;
    bool started;
    bool exited;
};

static struct server *server_of(struct relay *relay)
{
    return CONTAINER_OF(relay, struct server, relay);
}

static struct client *client_of(struct channel *connection)
{
    return CONTAINER_OF(connection, struct client, connection);
}

static void free_client(struct client *client)
{
    struct channel *connection = &client->connection;
    if (client->started)
        link_send(&connection->relay->link, FRAME_CLOSE, connection->id, NULL, 0);
    /* Files go first: a client that sees the connection end may rely on their being closed. */
    files_revoke(&server_of(connection->relay)->files, connection->id);
    channel_close_connection(connection);
    list_remove(&client->in_server);
    free(client);
}

static int socket_option(int fd, int name)
{
    int value;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) < 0 ? -1 : value;
}

/* Takes fd, and has the agent make its counterpart. */
static int attach(struct channel *connection, int fd)
{
    struct server *server = server_of(connection->relay);
    struct attachment attachment = {0};
    bool is_stream =
        socket_option(fd, SO_DOMAIN) == AF_UNIX && socket_option(fd, SO_TYPE) == SOCK_STREAM;
    int error;
    if (is_stream) {
        attachment.id = ++server->last_id;
        error = channel_open_stream(connection, attachment.id, fd);
    } else {
        error = files_grant(&server->files, connection->id, fd, &attachment);
    }
    if (!error)
        link_send(&server->relay.link, is_stream ? FRAME_ATTACH_STREAM : FRAME_ATTACH_FILE,
                  connection->id, &attachment, sizeof attachment);
    return error;
}

static enum verdict greet(struct client *client, struct packet *packet)
{
    if (packet->length != sizeof GREETING || packet->descriptors.count != 1 ||
        memcmp(packet->bytes, GREETING, sizeof GREETING) != 0)
        return PACKET_INVALID;

    struct server *server = server_of(client->connection.relay);
    uint64_t id = client->connection.id;
    struct attachment executable;
    int fd = descriptors_take(&packet->descriptors, 0);
    if (files_grant(&server->files, id, fd, &executable) < 0 || file_is_writable(executable.id))
        return PACKET_INVALID;
    link_send(&server->relay.link, FRAME_START, id, &executable, sizeof executable);
    client->started = true;
    return PACKET_CONSUMED;
}

static enum verdict inspect(struct channel *connection, struct packet *packet)
{
    if (!client_of(connection)->started)
        return greet(client_of(connection), packet);
    for (size_t i = 0; i < packet->descriptors.count; i++)
        if (attach(connection, descriptors_take(&packet->descriptors, i)) < 0)
            return PACKET_INVALID;
    return PACKET_FORWARD;
}

static void review(struct channel *connection)
{
    struct client *client = client_of(connection);
    bool never_greeted = !client->started && !connection->sending;
    bool all_delivered =
        client->exited && !connection->receiving && list_is_empty(&connection->streams);
    if (connection->watch.hung_up || connection->broken || never_greeted || all_delivered)
        free_client(client);
}

static const struct connection_hooks HOOKS = {
    .inspect = inspect,
    .review = review,
    .withholds_end = true,
};

static int handle(struct relay *relay, const struct frame *frame)
{
    if (frame->length != 0)
        return -EPROTO;
    if (frame->type == FRAME_PONG) {
        if (frame->id != FRAME_VERSION)
            return -EPROTONOSUPPORT;
        server_of(relay)->awaiting_pong = false;
        return 0;
    }
    if (frame->type != FRAME_EXITED && frame->type != FRAME_CLOSE)
        return -EPROTO;

    struct channel *connection = relay_find_connection(relay, frame->id);
    if (connection && frame->type == FRAME_CLOSE) {
        free_client(client_of(connection));
    } else if (connection) {
        client_of(connection)->exited = true;
        relay_schedule(connection);
    }
    return 0;
}

int server_open(struct server *server, int epoll, int relay_fd, int files_fd)
{
    *server = (struct server){0};
    list_init(&server->clients);
    int relay_error = relay_open(&server->relay, epoll, relay_fd, handle);
    int files_error = files_open(&server->files, epoll, files_fd, &server->relay.link);
    return relay_error ? relay_error : files_error;
}

void server_close(struct server *server)
{
    LIST_EACH (node, &server->clients)
        free_client(CONTAINER_OF(node, struct client, in_server));
    link_close(&server->files.link);
    link_close(&server->relay.link);
}

void server_adopt(struct server *server, int socket)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client) {
        close(socket);
        return;
    }
    uint64_t id = ++server->last_id;
    if (channel_open_connection(&client->connection, &server->relay, id, socket, &HOOKS) < 0)
        free(client);
    else
        list_append(&server->clients, &client->in_server);
}

void server_ping(struct server *server)
{
    server->awaiting_pong = true;
    link_send(&server->relay.link, FRAME_PING, 0, NULL, 0);
}

int server_step(struct server *server)
{
    int error = files_step(&server->files);
    return error ? error : relay_step(&server->relay);
}

bool server_is_busy(const struct server *server)
{
    return server->files.link.watch.readable || relay_is_busy(&server->relay);
}
