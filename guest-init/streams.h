/* A command's standard streams, between its pipes and the library's channel. */
#ifndef MAYFLY_INIT_STREAMS_H
#define MAYFLY_INIT_STREAMS_H

#include "loop.h"
#include "messages.h"

struct output {
    struct watch watch;
    uint16_t frame_type;
    uint64_t total;
    uint64_t limit;  /* bytes beyond it are counted and dropped */
    bool never_ends; /* so it is closed with its command, and not read to its end */
};

/* Moves one read's worth to `channel`, or to nowhere if that is NULL. Returns how much it was. */
size_t output_pump(struct output *output, struct channel *channel);

/*
 * Moves what was written up to now. Whatever a background process writes later is dropped, but is
 * still read, as otherwise the process would die of SIGPIPE.
 */
void output_finish(struct output *output, struct channel *channel);

struct input {
    struct watch watch;
    struct byte_queue waiting; /* the library's credit bounds it */
    uint32_t uncredited;
    bool within_line; /* the latest byte did not end one */
    bool ended;
};

void input_add(struct input *input, const uint8_t *data, size_t size);

/* Writes what the command will take, and closes its stdin once that has ended. */
void input_pump(struct input *input, struct channel *channel);
void input_close(struct input *input);

#endif
