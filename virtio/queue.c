/*
 * Walks the split virtqueue.
 *
 * Another vCPU can rewrite a ring at any moment. So the rings are volatile, each field is loaded
 * once, and only the loaded copy is checked and used.
 */
#include "queue.h"

#include <stdatomic.h>

enum {
    DESCRIPTOR_HAS_NEXT = 1,
    DESCRIPTOR_WRITABLE = 2,
    AVAILABLE_NO_INTERRUPT = 1,
};

struct virtq_descriptor {
    uint64_t address;
    uint32_t size;
    uint16_t flags;
    uint16_t next;
};

struct virtq_available {
    uint16_t flags;
    uint16_t index;
    uint16_t heads[];
};

struct virtq_used_entry {
    uint32_t head;
    uint32_t written;
};

struct virtq_used {
    uint16_t flags;
    uint16_t index;
    struct virtq_used_entry entries[];
};

bool virtq_activate(struct virtq *queue, const struct guest_memory *memory)
{
    const struct virtq_state *state = &queue->state;
    uint64_t size = state->size;
    if (size == 0 || size > VIRTQ_MAX_SIZE || (size & (size - 1)) != 0)
        return false;
    if (state->descriptors_address % 16 || state->available_address % 2 || state->used_address % 4)
        return false;

    queue->descriptors =
        guest_translate(memory, state->descriptors_address, size * sizeof(struct virtq_descriptor));
    queue->available = guest_translate(memory, state->available_address,
                                       sizeof(struct virtq_available) + size * sizeof(uint16_t));
    queue->used = guest_translate_to_write(memory, state->used_address,
                                           sizeof(struct virtq_used) +
                                               size * sizeof(struct virtq_used_entry));
    if (!queue->descriptors || !queue->available || !queue->used)
        return false;
    queue->memory = memory;
    return true;
}

static struct virtq_descriptor load_descriptor(const struct virtq *queue, uint16_t index)
{
    const volatile struct virtq_descriptor *shared = &queue->descriptors[index];
    struct virtq_descriptor copy;
    copy.address = shared->address;
    copy.size = shared->size;
    copy.flags = shared->flags;
    copy.next = shared->next;
    return copy;
}

/* A loop in the links needs no check of its own: it runs into the limit on a chain's length. */
static bool walk_chain(const struct virtq *queue, struct virtq_chain *chain)
{
    struct buffers readable = {chain->pieces, 0, 0};
    struct buffers writable = {NULL, 0, 0};
    uint16_t index = chain->head;

    for (int count = 0; count < VIRTQ_MAX_CHAIN; count++) {
        if (index >= queue->state.size)
            return false;
        struct virtq_descriptor descriptor = load_descriptor(queue, index);

        /* Indirect descriptors are not offered, so their flag is as unknown as any other. */
        if (descriptor.flags & ~(DESCRIPTOR_HAS_NEXT | DESCRIPTOR_WRITABLE))
            return false;
        if (descriptor.size + readable.size + writable.size > VIRTQ_MAX_CHAIN_BYTES)
            return false;
        void *host = guest_translate(queue->memory, descriptor.address, descriptor.size);
        if (!host)
            return false;

        /* Readable descriptors come before writable ones (2.7.4.2). */
        struct buffers *part = descriptor.flags & DESCRIPTOR_WRITABLE ? &writable : &readable;
        if (part == &readable && writable.count > 0)
            return false;
        if (part == &writable)
            guest_mark_written(queue->memory, host, descriptor.size);
        chain->pieces[count] = (struct iovec){host, descriptor.size};
        part->count++;
        part->size += descriptor.size;

        if (!(descriptor.flags & DESCRIPTOR_HAS_NEXT)) {
            writable.pieces = chain->pieces + readable.count;
            chain->readable = readable;
            chain->writable = writable;
            return true;
        }
        index = descriptor.next;
    }
    return false;
}

enum virtq_result virtq_pop(struct virtq *queue, struct virtq_chain *chain)
{
    if (!queue->memory)
        return VIRTQ_EMPTY;
    uint16_t waiting = (uint16_t)(queue->available->index - queue->state.next_available);
    if (waiting == 0)
        return VIRTQ_EMPTY;
    if (waiting > queue->state.size)
        return VIRTQ_MALFORMED;

    /* The guest wrote the chain before the index; read them in the opposite order. */
    atomic_thread_fence(memory_order_acquire);
    chain->head = queue->available->heads[queue->state.next_available % queue->state.size];
    if (!walk_chain(queue, chain))
        return VIRTQ_MALFORMED;
    queue->state.next_available++;
    return VIRTQ_POPPED;
}

void virtq_unpop(struct virtq *queue, unsigned count)
{
    queue->state.next_available -= count;
}

void virtq_push(struct virtq *queue, const struct virtq_chain *chain, uint32_t written)
{
    volatile struct virtq_used_entry *entry =
        &queue->used->entries[queue->state.next_used % queue->state.size];
    entry->head = chain->head;
    entry->written = written;

    /* The guest must not see the index move before it can see the entry and the data. */
    atomic_thread_fence(memory_order_release);
    queue->used->index = ++queue->state.next_used;
    queue->pushed = true;
}

bool virtq_wants_interrupt(struct virtq *queue)
{
    if (!queue->pushed)
        return false;
    queue->pushed = false;

    /*
     * The guest clears the flag and then reads our index; we wrote the index and now read the
     * flag. Without a full fence, even on x86, each could see the other's old value.
     */
    atomic_thread_fence(memory_order_seq_cst);
    return !(queue->available->flags & AVAILABLE_NO_INTERRUPT);
}
