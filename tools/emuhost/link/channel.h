/*
 * A socket on this side of the link that is joined to one on the other side. Both sides run this
 * same code. A channel is a monitor's connection, which carries packets, or one of its streams.
 *
 * The two directions end separately, as shutdown(2) ends them; a full close is both at once.
 * Each has a window of credit, so a reader that stalls holds up only its own writer.
 */
#pragma once

#include "link.h"
#include "list.h"
#include "packet.h"

#define CHANNEL_WINDOW (256 * 1024)

/* A frame costs its length plus this, which bounds the number of tiny frames in a queue. */
#define CHANNEL_FRAME_COST 64

struct channel;
struct chunk;
struct relay;

enum verdict {
    PACKET_FORWARD,
    PACKET_CONSUMED,
    PACKET_INVALID,
};

/* How a connection differs between the two sides. */
struct connection_hooks {
    /* Sees each packet from the socket first, and may take its descriptors. */
    enum verdict (*inspect)(struct channel *, struct packet *);
    /* Runs after each of the connection's turns, and may close it. */
    void (*review)(struct channel *);
    /* The socket's peer learns of the end of the packets only when the connection is closed. */
    bool withholds_end;
};

struct channel {
    struct watch watch;
    struct relay *relay;
    uint64_t id;
    struct list in_table, in_turns;

    /* From the socket to the link. */
    bool sending;
    uint32_t credit;

    /* From the link to the socket. */
    bool receiving;
    bool end_received;
    struct list queue;
    uint32_t owed;      /* the cost of all that was received and has not been credited */
    uint32_t delivered; /* the part of it that has left the queue */

    /* A connection only. */
    const struct connection_hooks *hooks;
    struct list streams;
    struct descriptors attached; /* to go with the next packet from the link */
    bool broken;                 /* the socket sent an invalid packet */

    /* A stream only. */
    struct channel *connection;
    struct list in_streams;
};

/* These two take the socket, even on failure. A stream frees itself once both directions end. */
int channel_open_connection(struct channel *connection, struct relay *relay, uint64_t id,
                            int socket, const struct connection_hooks *hooks);
int channel_open_stream(struct channel *connection, uint64_t id, int socket);

/* Closes the connection and all of its streams, without a word to the other side. */
void channel_close_connection(struct channel *connection);

/* Takes fd, even on failure, and sends it with the connection's next packet. */
int channel_attach(struct channel *connection, int fd);

/* Handles FRAME_DATA, FRAME_CREDIT, FRAME_END or FRAME_REFUSE. A failure is the link's. */
int channel_handle(struct channel *channel, const struct frame *frame);

/* Does a bounded amount of the channel's work. The channel may be gone afterwards. */
void channel_take_turn(struct channel *channel);
