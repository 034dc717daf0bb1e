/*
 * Two non-blocking stream sockets, joined in both directions. Each direction ends by itself, so a
 * half-close passes through. It holds one buffer each way, and reads only when that is empty.
 */
#ifndef MAYFLY_PROTO_RELAY_H
#define MAYFLY_PROTO_RELAY_H

#include <stdbool.h>
#include <stdint.h>

#define RELAY_BUFFER_SIZE (256u << 10)

/* What flows out of one socket and into the other. */
struct flow {
    uint8_t *held; /* what the far socket would not take yet, or NULL */
    uint32_t start, end;
    uint64_t delivered;
    bool over;
};

/* Borrows the sockets. Start with the rest zeroed. */
struct relay {
    int sockets[2];
    struct flow flows[2]; /* by the socket that each comes from */
};

/*
 * Makes, if there is none yet, the pipe through which all of a process's relays pass their bytes.
 * Only one thread at a time may pump, and SIGPIPE must be harmless. Returns -1 with errno on
 * failure.
 */
int relays_prepare(void);

/* For a kernel whose splice() cannot be trusted. Call it before the first pump. */
void relays_copy_instead(void);

/* Does a bounded amount of work. */
void relay_pump(struct relay *relay);

/* The poll() events that the socket on this side is waited on for. With none, do not poll it. */
short relay_events(const struct relay *relay, int side);

static inline bool relay_is_over(const struct relay *relay)
{
    return relay->flows[0].over && relay->flows[1].over;
}

void relay_free(struct relay *relay);

#endif
