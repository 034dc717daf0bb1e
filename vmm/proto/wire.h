/*
 * Little-endian integers and counted strings, into a queue of bytes and out of a buffer.
 *
 * Failure sticks: after it every call does nothing, so a message is checked once, at its end.
 */
#ifndef MAYFLY_PROTO_WIRE_H
#define MAYFLY_PROTO_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes go in at the back and leave from the front. All zeros is an empty queue. */
struct byte_queue {
    uint8_t *memory;
    size_t capacity;
    size_t start;
    size_t size;
    bool failed; /* out of memory */
};

static inline uint8_t *queue_front(const struct byte_queue *queue)
{
    return queue->memory ? queue->memory + queue->start : NULL;
}

/* Returns room for `size` bytes at the back, or NULL. Add what you fill to `queue->size`. */
uint8_t *queue_reserve(struct byte_queue *queue, size_t size);
void queue_append(struct byte_queue *queue, const void *data, size_t size);
void queue_drop(struct byte_queue *queue, size_t size);
void queue_free(struct byte_queue *queue);

void wire_put_u32(struct byte_queue *queue, uint32_t value);
void wire_put_u64(struct byte_queue *queue, uint64_t value);
void wire_put_string(struct byte_queue *queue, const char *text); /* NULL goes as "" */

struct wire_reader {
    const uint8_t *data;
    size_t size;
    bool failed;
};

/* On failure these give NULL, 0, 0 and "". What they point to lies in the reader's buffer. */
const uint8_t *wire_get_bytes(struct wire_reader *reader, size_t size);
uint32_t wire_get_u32(struct wire_reader *reader);
uint64_t wire_get_u64(struct wire_reader *reader);
const char *wire_get_string(struct wire_reader *reader);

#endif
