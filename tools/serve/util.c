/* Small things that belong to no one part. */
#include "util.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "say.h"

#define BRIEFLY_MS 250

void *must(void *allocated)
{
    if (!allocated) {
        say("the server has run out of memory");
        abort();
    }
    return allocated;
}

struct scratch {
    struct scratch *next;
    max_align_t bytes[];
};

void *scratch_take(struct scratch **scratch, size_t size)
{
    struct scratch *block = must(calloc(1, sizeof(*block) + size));
    block->next = *scratch;
    *scratch = block;
    return block->bytes;
}

char *scratch_copy(struct scratch **scratch, const char *data, size_t size)
{
    return memcpy(scratch_take(scratch, size + 1), data, size);
}

void scratch_free(struct scratch **scratch)
{
    while (*scratch) {
        struct scratch *block = *scratch;
        *scratch = block->next;
        free(block);
    }
}

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

void timestamp(char text[TIMESTAMP_SIZE])
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length = strftime(text, TIMESTAMP_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    snprintf(text + length, TIMESTAMP_SIZE - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
}

void random_id(char id[ID_SIZE])
{
    uint64_t number;
    arc4random_buf(&number, sizeof(number));
    snprintf(id, ID_SIZE, "%016" PRIx64, number);
}

bool start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    int64_t until = now_ms() + BRIEFLY_MS;
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
                           &(struct timespec){until / 1000, until % 1000 * 1000000});
}
