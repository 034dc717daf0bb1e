/* Copies between sockets. Only a flow that is held up has memory of its own. */
#include "relay.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define READS_A_TURN 8

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void release(struct flow *flow)
{
    free(flow->held);
    flow->held = NULL;
}

/* Nobody is listening any more, and the writer is told as much. */
static void abandon(struct flow *flow, int from)
{
    release(flow);
    flow->over = true;
    shutdown(from, SHUT_RD);
}

/* Returns how many bytes are left over. */
static size_t deliver(struct flow *flow, int from, int to, const uint8_t *data, size_t size)
{
    ssize_t sent = send(to, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && !would_block()) {
        abandon(flow, from);
        return 0;
    }
    sent = sent > 0 ? sent : 0;
    flow->delivered += sent;
    return size - sent;
}

static void hold(struct flow *flow, int from, const uint8_t *data, size_t size)
{
    if (!(flow->held = malloc(size))) {
        abandon(flow, from);
        return;
    }
    memcpy(flow->held, data, size);
    flow->start = 0;
    flow->end = size;
}

static void pump(struct flow *flow, int from, int to)
{
    static uint8_t buffer[RELAY_BUFFER_SIZE];
    if (flow->held) {
        size_t left = deliver(flow, from, to, flow->held + flow->start, flow->end - flow->start);
        flow->start = flow->end - left;
        if (left == 0)
            release(flow);
    }
    for (int turn = 0; turn < READS_A_TURN && !flow->held && !flow->over; turn++) {
        ssize_t size = recv(from, buffer, sizeof(buffer), MSG_DONTWAIT);
        if (size < 0 && would_block())
            return;
        if (size <= 0) {
            flow->over = true;
            shutdown(to, SHUT_WR);
            return;
        }
        size_t left = deliver(flow, from, to, buffer, size);
        if (left > 0)
            hold(flow, from, buffer + size - left, left);
    }
}

/* A socket with nothing to say or take may still die, so it is watched for that alone. */
short relay_events(const struct relay *relay, int side)
{
    const struct flow *out_of = &relay->flows[side], *into = &relay->flows[!side];
    short events = (out_of->over || out_of->held ? 0 : POLLIN) | (into->held ? POLLOUT : 0);
    return events || into->over ? events : POLLHUP;
}

void relay_pump(struct relay *relay)
{
    for (int side = 0; side < 2; side++)
        pump(&relay->flows[side], relay->sockets[side], relay->sockets[!side]);
    for (int side = 0; side < 2; side++) {
        if (relay_events(relay, side) == POLLHUP)
            deliver(&relay->flows[!side], relay->sockets[!side], relay->sockets[side],
                    (const uint8_t *)"", 0);
    }
}

void relay_free(struct relay *relay)
{
    release(&relay->flows[0]);
    release(&relay->flows[1]);
}
