/* What a template records when its throwaway clones, or their monitors, misbehave. */
#include "guest.h"
#include "page_lists.h"
#include "working_set.h"

#include "unit.h"

#define PAGES (1u << 20)

/* --- In place of sandboxes: the model, and then its two clones --- */

static struct {
    struct extents says;
    int start_error;
    enum mayfly_status status;
} parts[3];
static mayfly_sandbox sandbox = {.shape.memory_bytes = (uint64_t)PAGES * LISTED_PAGE_SIZE};
static unsigned turn, alive;

int sandbox_new(const struct shape *shape, mayfly_sandbox **made)
{
    (void)shape;
    assert_int_equal(alive++, 0);
    assert_in_range(++turn, 1, 2);
    *made = &sandbox;
    return 0;
}

void mayfly_destroy(mayfly_sandbox *doomed)
{
    alive -= doomed != NULL;
}

int guest_restore(mayfly_sandbox *clone, const struct origin *origin)
{
    (void)clone;
    assert_int_equal(write(origin->whole, "", 1), -1);
    return parts[turn].start_error;
}

int mayfly_run(mayfly_sandbox *clone, const struct mayfly_command *command,
               struct mayfly_result **result)
{
    (void)clone, (void)command;
    *result = calloc(1, sizeof(**result));
    (*result)->status = parts[turn].status;
    return 0;
}

void mayfly_result_free(struct mayfly_result *result)
{
    free(result);
}

int monitor_ask(struct monitor *monitor, struct control_request request, const int *fds,
                size_t fd_count, int timeout_ms)
{
    (void)monitor, (void)request, (void)fd_count, (void)timeout_ms;
    assert_int_equal(write(fds[0], &parts[turn].says, sizeof(struct extents)),
                     sizeof(struct extents));
    return 0;
}

int __wrap_path_of_cache(char *path);
int __wrap_path_of_cache(char *path)
{
    memcpy(path, P_tmpdir, sizeof(P_tmpdir));
    return 0;
}

static const struct extents sound = {.count = 2, .runs = {{1, 2}, {PAGES - 1, 1}}}, empty;
static struct working_set recorded;

static void behave(void)
{
    memset(parts, 0, sizeof(parts));
    parts[0].says = parts[1].says = parts[2].says = sound;
}

static int record(void)
{
    int snapshot = file_holding(NULL, 0);
    turn = 0, alive = 1;
    int error = working_set_record(&sandbox, &(struct origin){.whole = snapshot});
    if (!error)
        assert_int_equal(pread(snapshot, &recorded, sizeof(recorded), WORKING_SET_OFFSET),
                         sizeof(recorded));
    assert_int_equal(alive, 0);
    close(snapshot);
    return error;
}

static void assert_records(const struct extents *written, const struct extents *touched)
{
    assert_int_equal(record(), 0);
    assert_memory_equal(&recorded.written, written, sizeof(*written));
    assert_memory_equal(&recorded.touched, touched, sizeof(*touched));
}

TEST(only_the_runs_of_a_list_are_kept)
{
    behave();
    parts[1].says.reserved = parts[2].says.runs[2].first = 7;
    assert_records(&sound, &sound);
}

TEST(an_unsound_or_greedy_list_is_left_empty)
{
    static const struct extents lies[] = {
        {.count = UINT32_MAX},
        {.count = 1},
        {.count = 1, .runs = {{PAGES, 1}}},
        {.count = 2, .runs = {{5, 1}, {4, 1}}},
        {.count = 1, .runs = {{0, PAGES / 2}}},
    };
    for (size_t i = 0; i < COUNT(lies); i++) {
        behave();
        parts[2].says = lies[i];
        assert_records(&sound, &empty);
        parts[1].says = lies[i];
        assert_records(&empty, &empty);
    }
}

TEST(a_command_that_hangs_is_not_run_again)
{
    behave();
    parts[1].status = MAYFLY_TIMEOUT;
    assert_records(&empty, &empty);
    assert_int_equal(turn, 1);
}

TEST(the_hosts_failure_is_not_cached_as_an_empty_list)
{
    for (int clone = 1; clone <= 2; clone++) {
        behave();
        parts[clone].start_error = -EMFILE;
        assert_int_equal(record(), -EMFILE);
    }
}
