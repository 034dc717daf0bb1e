/* When init patrols its cgroups, by a clock that the test turns. */
#include <fcntl.h>

#include "guest-init/cgroup_kind.h"
#include "guest-init/loop.h"
#include "guest-init/text_file.h"
#include "unit.h"

#define PERIOD_MS 50

/* --- In place of the clock and the event loop --- */

static int64_t now_us, due_us;
static struct watch *timer;
static bool has_no_descriptors;

int64_t __wrap_monotonic_us(void);
int64_t __wrap_monotonic_us(void)
{
    return now_us;
}

int watch_clock(struct watch *watch, int64_t when_us)
{
    if (!timer && has_no_descriptors)
        return -1;
    timer = watch;
    due_us = when_us;
    return 0;
}

void watch_close(struct watch *watch)
{
    (void)watch;
    timer = NULL;
}

static void pass_ms(int count)
{
    while (count-- > 0) {
        now_us += 1000;
        if (timer && now_us >= due_us)
            timer->ready(timer);
    }
}

/* --- Cgroups that are plain directories, and are all found to be over any limit --- */

static int limit_memory(struct cgroup *cgroup, uint64_t bytes)
{
    cgroup->memory_limit = bytes;
    return 0;
}

static bool ran_out_of_memory(const struct cgroup *cgroup)
{
    return cgroup->memory_limit;
}

static void restart_peak(struct cgroup *cgroup)
{
    (void)cgroup;
}

static void start(void)
{
    static const struct cgroup_kind kind = {
        .hierarchies = 1,
        .needs_patrol = true,
        .limit_memory = limit_memory,
        .ran_out_of_memory = ran_out_of_memory,
        .restart_peak = restart_peak,
    };
    scratch_enter();
    assert_int_equal(cgroups_prepare(&kind, &(int){AT_FDCWD}, 1 << 30, &(struct outcome){0}), 0);
}

static struct cgroup *begin(uint64_t memory_bytes)
{
    struct cgroup *cgroup = cgroup_create(memory_bytes, 0);
    assert_non_null(cgroup);
    cgroup_begin_job(cgroup);
    return cgroup;
}

static void end(struct cgroup *cgroup)
{
    cgroup_end_job(cgroup);
    cgroup_retire(cgroup);
}

static void finish(struct cgroup *hog)
{
    bool was_killed = hog->killed;
    end(hog);
    pass_ms(1000);
    scratch_leave();
    assert_true(was_killed);
    assert_null(timer);
}

TEST(a_stream_of_new_jobs_does_not_put_the_patrol_off)
{
    start();
    struct cgroup *hog = begin(1);
    for (int i = 0; i < PERIOD_MS; i++) {
        end(begin(0));
        pass_ms(1);
    }
    finish(hog);
}

TEST(a_new_job_brings_an_idle_patrol_forward)
{
    start();
    struct cgroup *session = begin(0);
    cgroup_end_job(session);
    pass_ms(PERIOD_MS);
    assert_true(timer && due_us > now_us + INT64_C(2000) * PERIOD_MS);

    struct cgroup *hog = begin(1);
    pass_ms(PERIOD_MS);
    cgroup_retire(session);
    finish(hog);
}

TEST(a_patrol_that_could_not_start_is_tried_again_with_the_next_job)
{
    start();
    has_no_descriptors = true;
    end(begin(0));
    has_no_descriptors = false;

    struct cgroup *hog = begin(1);
    pass_ms(PERIOD_MS);
    finish(hog);
}

TEST(a_command_that_gvisor_has_let_past_its_cap_on_processes_is_killed)
{
    const int roots[HIERARCHY_COUNT] = {AT_FDCWD, AT_FDCWD};
    scratch_enter();
    assert_int_equal(cgroups_prepare(&cgroups_gvisor, roots, UINT64_MAX, &(struct outcome){0}), 0);
    struct cgroup *crowd = cgroup_create(0, 4), *uncapped = cgroup_create(0, 0);
    cgroup_begin_job(crowd);
    text_write(uncapped->directories[HIERARCHY_PIDS], "pids.current", "5");
    text_write(crowd->directories[HIERARCHY_PIDS], "pids.current", "4");
    pass_ms(PERIOD_MS);
    assert_false(crowd->killed || uncapped->killed);

    text_write(crowd->directories[HIERARCHY_PIDS], "pids.current", "5");
    pass_ms(PERIOD_MS);
    assert_true(crowd->killed && cgroup_got_overcrowded(crowd));
    cgroup_retire(uncapped);
    finish(crowd);
}
