/* `mayfly serve`: starts the server, keeps house while it runs, and drains it. */
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "admission.h"
#include "audit.h"
#include "execs.h"
#include "http.h"
#include "listeners.h"
#include "pool.h"
#include "say.h"

#define UPKEEP_MS     250
#define DRAINING_MS   10
#define LAST_WORDS_MS 5000

static sigset_t stops;

/* Every thread inherits the mask, so these signals arrive only where they are waited for. */
static void take_over_signals(void)
{
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* Left alone, glibc keeps an arena for each busy thread, and large buffers in them for good. */
static void keep_memory_flat(void)
{
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
}

static void stock_the_usual_shape(void)
{
    struct sandbox_order order = SANDBOX_ORDER;
    struct scratch *scratch = NULL;
    if (sandbox_order_settle(&order, &scratch, &(struct problem){0}))
        pool_stock(&order.options);
    scratch_free(&scratch);
}

/* Returns false if we have been told to stop. */
static bool keep_house(long wait_ms)
{
    boxes_tend();
    execs_tend();
    pool_tend();
    clients_tend();
    return sigtimedwait(&stops, NULL, &(struct timespec){.tv_nsec = wait_ms * 1000000}) < 0;
}

static void await_quiet(int64_t longest_ms)
{
    int64_t deadline = now_ms() + longest_ms;
    while ((jobs_running() || http_calls_open() || !audit_is_flushed()) && now_ms() < deadline &&
           keep_house(DRAINING_MS))
        continue;
}

/* Jobs that are cut short still get their results, and their lines in the log. */
static void drain(void)
{
    admission_close();
    say("draining; a second signal ends the jobs that are still running");
    await_quiet((int64_t)config.drain_timeout_ms);
    listeners_unlink();
    boxes_end_all();
    await_quiet(LAST_WORDS_MS);
}

int main(int argc, char **argv)
{
    (void)argc;
    int status = config_read(argv + 1);
    if (status >= 0)
        return status;
    take_over_signals();
    keep_memory_flat();
    json_object_seed(0);
    if (!audit_start())
        return say("cannot start a thread");
    if ((status = listeners_open()))
        return status;

    stock_the_usual_shape();
    while (keep_house(UPKEEP_MS))
        continue;
    drain();

    /* Threads may still be building a template. Whatever monitors are left die with us. */
    _exit(0);
}
