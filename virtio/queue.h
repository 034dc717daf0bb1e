/*
 * The split virtqueue (virtio 1.2, section 2.7), read as if every byte were an attack.
 *
 * Call order: fill `state`, virtq_activate(), then any number of virtq_pop(), each followed by
 * virtq_push() or virtq_unpop(). `state` must not change while the queue is active.
 */
#ifndef MAYFLY_VIRTIO_QUEUE_H
#define MAYFLY_VIRTIO_QUEUE_H

#include <stdbool.h>
#include <stdint.h>

#include "buffers.h"
#include "memory.h"

#define VIRTQ_MAX_SIZE 256u

/* A device may limit a chain (2.7.4.1). These two bound the work in one request. */
#define VIRTQ_MAX_CHAIN       BUFFERS_MAX
#define VIRTQ_MAX_CHAIN_BYTES (16u << 20)

/* Everything that a snapshot keeps of a queue. The layout is part of the snapshot format. */
struct virtq_state {
    uint64_t descriptors_address;
    uint64_t available_address;
    uint64_t used_address;
    uint32_t size;
    uint32_t ready;
    uint16_t next_available;
    uint16_t next_used; /* the guest can rewrite its copy of this, so ours is never read back */
    uint32_t reserved;
};

struct virtq {
    struct virtq_state state;
    const struct guest_memory *memory; /* NULL until the queue is active */
    const volatile struct virtq_descriptor *descriptors;
    const volatile struct virtq_available *available;
    volatile struct virtq_used *used;
    bool pushed; /* since the last virtq_wants_interrupt() */
};

/* One request: what the device may read, then what it may write, all inside guest RAM. */
struct virtq_chain {
    uint16_t head;
    struct buffers readable;
    struct buffers writable;
    struct iovec pieces[VIRTQ_MAX_CHAIN];
};

enum virtq_result {
    VIRTQ_EMPTY,
    VIRTQ_POPPED,
    VIRTQ_MALFORMED,
};

/* Checks the size and the place of the three rings. Returns false if they cannot be used. */
bool virtq_activate(struct virtq *queue, const struct guest_memory *memory);

/* Marks all that the device may write as written. */
enum virtq_result virtq_pop(struct virtq *queue, struct virtq_chain *chain);

/* Gives back the last `count` chains that were popped, unused. */
void virtq_unpop(struct virtq *queue, unsigned count);

/* Completes a chain, of which the device wrote `written` bytes. */
void virtq_push(struct virtq *queue, const struct virtq_chain *chain, uint32_t written);

/* Whether chains were pushed since the last call, and the guest asks to be told. */
bool virtq_wants_interrupt(struct virtq *queue);

#endif
