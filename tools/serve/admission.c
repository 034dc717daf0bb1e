/* Places go to those who have waited longest, but a large fork holds up nobody who would fit. */
#include "admission.h"

#include "config.h"
#include "util.h"

struct waiter {
    unsigned count;
    int64_t bytes;
    bool admitted;
    pthread_cond_t woken;
    TAILQ_ENTRY(waiter) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, waiter) queue = TAILQ_HEAD_INITIALIZER(queue);
static struct occupancy now;
static atomic_bool closed;

static bool memory_is_full(void)
{
    return config.max_memory_in_use && now.memory_bytes >= (int64_t)config.max_memory_in_use;
}

static unsigned spare(void)
{
    return closed || memory_is_full() ? 0 : config.max_sandboxes - now.sandboxes;
}

static void admit(unsigned count, int64_t bytes)
{
    now.sandboxes += count;
    now.memory_bytes += bytes;
}

static void admit_waiters(void)
{
    for (struct waiter *each = TAILQ_FIRST(&queue); each && spare();
         each = TAILQ_NEXT(each, link)) {
        if (each->admitted || each->count > spare())
            continue;
        admit(each->count, each->bytes);
        now.waiting--;
        each->admitted = true;
        pthread_cond_signal(&each->woken);
    }
}

static bool wait_in_queue(unsigned count, int64_t bytes, const struct client *client)
{
    struct waiter waiter = {.count = count, .bytes = bytes, .woken = PTHREAD_COND_INITIALIZER};
    int64_t deadline = now_ms() + (int64_t)config.queue_timeout_ms;
    TAILQ_INSERT_TAIL(&queue, &waiter, link);
    now.waiting++;
    while (!waiter.admitted && !closed && now_ms() < deadline && !client_has_left(client))
        wait_briefly(&waiter.woken, &lock);
    TAILQ_REMOVE(&queue, &waiter, link);
    now.waiting -= !waiter.admitted;
    return waiter.admitted;
}

bool admission_enter(unsigned count, int64_t bytes, const struct client *client,
                     struct problem *problem)
{
    pthread_mutex_lock(&lock);
    bool admitted = count <= spare(), queued = !admitted && now.waiting < config.queue;
    if (admitted)
        admit(count, bytes);
    else if (queued)
        admitted = wait_in_queue(count, bytes, client);
    if (!admitted && admission_is_open(problem))
        refuse(problem, BUSY, NULL, "the server is at its cap on %s, and %s; try again",
               memory_is_full() ? "memory in use" : "sandboxes",
               queued ? "no room came in time" : "its queue is full");
    pthread_mutex_unlock(&lock);
    return admitted;
}

void admission_leave(unsigned count)
{
    pthread_mutex_lock(&lock);
    now.sandboxes -= count;
    admit_waiters();
    pthread_mutex_unlock(&lock);
}

void admission_charge(int64_t bytes)
{
    pthread_mutex_lock(&lock);
    now.memory_bytes += bytes;
    if (bytes < 0)
        admit_waiters();
    pthread_mutex_unlock(&lock);
}

void admission_close(void)
{
    closed = true;
}

bool admission_is_open(struct problem *problem)
{
    return !closed || refuse(problem, DRAINING, NULL, "the server is shutting down");
}

struct occupancy admission_occupancy(void)
{
    pthread_mutex_lock(&lock);
    struct occupancy seen = now;
    seen.spare = spare();
    pthread_mutex_unlock(&lock);
    return seen;
}
