/*
 * Whatever a guest puts in a queue's registers and rings, and however it changes the rings between
 * two loads, the queue's code stays in bounds. The machine is the largest that there can be.
 */
#define LOW_SIZE  (UINT64_C(3) << 30)
#define HIGH_SIZE (UINT64_C(253) << 30)

#include "machine.h"
#include "queue.h"

static size_t offset_of(const volatile void *host)
{
    return (const volatile uint8_t *)host - mapping;
}

/* The pieces start out sound, so one that is not must have been stored by the walk. */
static struct virtq_chain chain;

static void serve_one(struct virtq *queue)
{
    if (virtq_pop(queue, &chain) != VIRTQ_POPPED)
        return;
    check(offset_of(chain.pieces[anything % VIRTQ_MAX_CHAIN].iov_base) < RAM_SIZE);
    check(chain.readable.count <= BUFFERS_MAX);
    check(chain.writable.count <= BUFFERS_MAX);
    virtq_push(queue, &chain, anything);
}

static void check_queue(uint32_t size)
{
    struct virtq queue = {
        .state = {anything, anything, anything, size, anything, anything, anything},
    };
    if (virtq_activate(&queue, &ram)) {
        check(size - 1 < VIRTQ_MAX_SIZE);
        check(offset_of(queue.descriptors) % 16 == 0);
        check(offset_of(queue.available) % 2 == 0);
        check(offset_of(queue.used) % 4 == 0);
    }
    serve_one(&queue);
    virtq_unpop(&queue, anything);
    virtq_wants_interrupt(&queue);
}

int main(void)
{
    //@ loop unroll VIRTQ_MAX_CHAIN;
    for (int i = 0; i < VIRTQ_MAX_CHAIN; i++)
        chain.pieces[i].iov_base = mapping;

    uint32_t too_large = anything;
    if (too_large > VIRTQ_MAX_SIZE)
        check_queue(too_large);

    //@ loop unroll VIRTQ_MAX_SIZE + 1;
    for (uint32_t size = 0; size <= VIRTQ_MAX_SIZE; size++)
        check_queue(size);
    return 0;
}
