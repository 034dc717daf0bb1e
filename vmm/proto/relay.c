/* Splices between sockets. Only the bytes of a flow that is held up are copied. */
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define READS_A_TURN 8

static int passage[2] = {-1, -1}; /* empty between calls */
static uint8_t scratch[RELAY_BUFFER_SIZE];
static bool copying; /* by way of the scratch, and not the passage */

int relays_prepare(void)
{
    if (passage[0] >= 0)
        return 0;
    if (pipe2(passage, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    fcntl(passage[0], F_SETPIPE_SZ, RELAY_BUFFER_SIZE); /* a smaller one is only slower */
    return 0;
}

void relays_copy_instead(void)
{
    copying = true;
}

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

/* Empties the passage. What the far socket will not take now is held. */
static void pass_on(struct flow *flow, int from, int to, size_t size)
{
    ssize_t sent = splice(passage[0], NULL, to, NULL, size, SPLICE_F_NONBLOCK);
    sent = sent > 0 ? sent : 0;
    flow->delivered += sent;
    if ((size_t)sent == size)
        return;
    flow->start = 0;
    flow->end = size - sent;
    flow->held = malloc(flow->end);
    if (read(passage[0], flow->held ? flow->held : scratch, flow->end) < 0 || !flow->held)
        abandon(flow, from);
}

static void copy_on(struct flow *flow, int from, int to, size_t size)
{
    flow->start = 0;
    flow->end = deliver(flow, from, to, scratch, size);
    if (flow->end > 0 && (flow->held = malloc(flow->end)))
        memcpy(flow->held, scratch + size - flow->end, flow->end);
    else if (flow->end > 0)
        abandon(flow, from);
}

/*
 * A splice from vsock allocates all its pages first, so it is not tried on an empty socket. One
 * from TCP stops for good at an urgent mark, which reading steps over.
 */
static ssize_t take(int from)
{
    uint8_t byte;
    ssize_t size = recv(from, &byte, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size <= 0)
        return size;
    size = splice(from, NULL, passage[1], NULL, RELAY_BUFFER_SIZE, SPLICE_F_NONBLOCK);
    if (size > 0 || (size = recv(from, &byte, 1, MSG_DONTWAIT)) <= 0)
        return size;
    return writev(passage[1], &(struct iovec){&byte, 1}, 1);
}

static void pump(struct flow *flow, int from, int to)
{
    if (flow->held) {
        size_t left = deliver(flow, from, to, flow->held + flow->start, flow->end - flow->start);
        flow->start = flow->end - left;
        if (left == 0)
            release(flow);
    }
    for (int turn = 0; turn < READS_A_TURN && !flow->held && !flow->over; turn++) {
        ssize_t size = copying ? recv(from, scratch, sizeof(scratch), MSG_DONTWAIT) : take(from);
        if (size < 0 && would_block())
            return;
        if (size > 0) {
            (copying ? copy_on : pass_on)(flow, from, to, size);
        } else {
            flow->over = true;
            shutdown(to, SHUT_WR);
        }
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
