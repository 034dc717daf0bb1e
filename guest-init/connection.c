/* Accepts the library's connections, and hands each request to the part that serves it. */
#include "connection.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"
#include "job.h"
#include "network.h"
#include "platform.h"
#include "tunnel.h"

#define DELIVERY_CHECK_US 2000

static struct connection *connections;
static uint64_t epoch;
static unsigned freezes;

uint64_t current_epoch(void)
{
    return epoch;
}

void connection_flush(struct connection *connection)
{
    bool blocked = connection->hold.fd < 0 && channel_try_flush(&connection->channel) == -EAGAIN;
    watch_for(&connection->watch, EPOLLIN | (blocked ? EPOLLOUT : 0));
}

static void check_delivery(struct watch *hold)
{
    struct connection *connection = CONTAINER(hold, struct connection, hold);
    int64_t now = monotonic_us();
    if (now < connection->held_until_us && tunnels_are_delivering(connection->held_for_us))
        watch_clock(hold, now + DELIVERY_CHECK_US);
    else
        watch_close(hold);
    connection_flush(connection);
}

void connection_flush_after_network(struct connection *connection, int64_t since_us,
                                    int64_t until_us)
{
    connection->held_for_us = since_us;
    connection->held_until_us = until_us;
    check_delivery(&connection->hold);
}

/*
 * A command whose caller has hung up is killed. But a clone's connections are all dead from its
 * first instant, and its commands are to live on. Until the thaw there is no telling which this is.
 */
static void close_connection(struct connection *connection)
{
    struct connection **link = &connections;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;

    if (connection->job)
        job_abandon(connection->job, connection->epoch);
    if (connection->freezing && --freezes == 0)
        cgroups_freeze(false);
    if (freezes == 0)
        jobs_kill_abandoned(epoch);
    watch_close(&connection->hold);
    watch_for(&connection->watch, 0);
    channel_close(&connection->channel);
    free(connection);
}

/* Closing the parent's FREEZE is what thaws the payloads, so that comes after the reseeding. */
static bool become_new_clone(const struct hello *hello)
{
    if (platform->renew && platform->renew(hello) < 0)
        return false;
    epoch = hello->epoch;
    files_stop_workers();
    network_disconnect();
    for (struct connection *old = connections, *next; old; old = next) {
        next = old->next;
        if (old->epoch)
            close_connection(old);
    }
    return true;
}

static bool take_hello(struct connection *connection, const struct frame *frame)
{
    struct hello hello;
    if (frame->type != FRAME_HELLO || !get_hello(frame->body, &hello) || hello.epoch == 0 ||
        hello.epoch < epoch || (hello.epoch > epoch && !become_new_clone(&hello)))
        return false;
    connection->epoch = epoch;
    return true;
}

/* Returns false if the connection is no longer init's to serve. */
static bool take_request(struct connection *connection, const struct frame *frame)
{
    struct outcome outcome = {0};
    connection->asked = true;
    switch (frame->type) {
    case FRAME_PING:
        cgroups_keep_spare();
        break;
    case FRAME_FREEZE:
        connection->freezing = true;
        if (freezes++ == 0 && cgroups_freeze(true) < 0)
            outcome_fail(&outcome, errno, "cannot freeze the sandbox", NULL);
        break;
    case FRAME_NETWORK:
        network_enable(frame->body, &outcome);
        break;
    case FRAME_COMMAND:
        return job_create(connection, frame->body);
    case FRAME_FILE:
        if (files_start_worker(&connection->channel, frame->body, &outcome) == 0)
            return false;
        break;
    default:
        outcome_fail(&outcome, ENOTSUP, "this sandbox", "it was saved by a mayfly without that");
    }
    put_done(&connection->channel, &outcome);
    return true;
}

static bool take_frame(struct connection *connection, const struct frame *frame)
{
    if (!connection->epoch)
        return take_hello(connection, frame);
    if (!connection->asked)
        return take_request(connection, frame);
    if (connection->job)
        job_take_frame(connection->job, frame);
    return true;
}

/* It is always the library that closes first, so that nothing sent to it can be lost. */
static void serve(struct watch *watch)
{
    struct connection *connection = CONTAINER(watch, struct connection, watch);
    struct frame frame;
    int error;
    while (!(error = channel_try_receive(&connection->channel, &frame)) &&
           take_frame(connection, &frame))
        continue;
    if (error != -EAGAIN) {
        close_connection(connection);
        return;
    }
    connection_flush(connection);
    if (connection->job)
        job_pace(connection->job);
}

static void take_connection(int socket)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection) {
        close(socket);
        return;
    }
    channel_init(&connection->channel, socket, COMMAND_MAX, PATIENCE_UNLIMITED);
    connection->watch = (struct watch){.fd = socket, .ready = serve};
    connection->hold = (struct watch){.fd = -1, .ready = check_delivery};
    connection->next = connections;
    connections = connection;
    serve(&connection->watch);
}

int connections_listen(void)
{
    static struct listener listener = {.port = INIT_PORT, .take = take_connection};
    return platform->listen(&listener);
}
