/* What init says about a command, when it is honest and when it is not. */
#include "unit.h"

#include "vmm/lib/transcript.h"

static struct transcript transcript;
static struct mayfly_event event;
static const struct mayfly_result *const result = &transcript.result;

static void start(struct transcript limits)
{
    result_free_parts(&transcript.result);
    transcript = limits;
}

static int take(enum frame_type type, const void *body, size_t size)
{
    return transcript_take(&transcript, &(struct frame){type, {body, size, false}}, &event);
}

static int take_verdict(struct verdict verdict)
{
    struct channel channel = {.socket = -1};
    put_verdict(&channel, &verdict);
    queue_drop(&channel.out, FRAME_HEADER_SIZE);
    int taken = take(FRAME_VERDICT, queue_front(&channel.out), channel.out.size);
    channel_close(&channel);
    assert_int_equal(transcript.done, taken == 0);
    return taken;
}

TEST(output_becomes_events_and_the_verdict_a_result)
{
    start((struct transcript){0});
    assert_true(take(FRAME_STDOUT, "out", 3) == 1 && event.type == MAYFLY_STDOUT);
    assert_true(take(FRAME_STDERR, "e\0", 2) == 1 && event.type == MAYFLY_STDERR);
    assert_true(event.size == 2 && memcmp(event.data, "e\0", 2) == 0);
    assert_int_equal(take_verdict((struct verdict){ENDED_BY_EXIT, 7, {3, 2}, 4, 5, 6, true, ""}),
                     0);
    assert_true(result->out.total_bytes == 3 && result->err.total_bytes == 2);
    assert_false(result->out.truncated || result->err.truncated);
    assert_true(result->wall_ms == 4 && result->cpu_ms == 5 && result->peak_memory_bytes == 6);
    assert_true(result->session_ended);
}

TEST(each_ending_has_its_status_and_exit_code)
{
    static const struct {
        uint32_t ending, code;
        enum mayfly_status status;
        int exit_code, signal;
        const char *message;
    } cases[] = {
        {ENDED_BY_EXIT, 255, MAYFLY_EXITED, 255, 0, NULL},
        {ENDED_BY_SIGNAL, 11, MAYFLY_SIGNALED, 139, 11, "the guest's words"},
        {ENDED_BY_TIMEOUT, 9, MAYFLY_TIMEOUT, 124, 9, "out of time"},
        {ENDED_BY_CPU_TIME, 9, MAYFLY_TIMEOUT, 124, 9, "out of CPU time"},
        {ENDED_BY_OOM, 9, MAYFLY_OOM, 137, 9, "out of memory"},
        {NEVER_STARTED, 127, MAYFLY_ERROR, 127, 0, "the guest's words"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        start((struct transcript){.timeout_ms = 1, .cpu_time_ms = 1});
        struct verdict verdict = {cases[i].ending, cases[i].code, .message = "the guest's words"};
        assert_int_equal(take_verdict(verdict), 0);
        assert_int_equal(result->status, cases[i].status);
        assert_int_equal(result->exit_code, cases[i].exit_code);
        assert_int_equal(result->signal, cases[i].signal);
        if (cases[i].message)
            assert_says(result->message, cases[i].message);
        else
            assert_null(result->message);
    }
}

TEST(a_guests_message_cannot_drive_a_terminal)
{
    start((struct transcript){0});
    take_verdict((struct verdict){NEVER_STARTED, 127, .message = "a\33[2Jb\nc\xc2\x9b\xc3\xa9"});
    assert_string_equal(result->message, "a?[2Jb?c??\xc3\xa9");
}

TEST(output_stops_at_the_limit_and_only_then_may_be_missing)
{
    start((struct transcript){.max_output_bytes = 4});
    assert_int_equal(take(FRAME_STDOUT, "12345", 5), -EPROTO);
    assert_int_equal(take(FRAME_STDOUT, "1234", 4), 1);
    assert_int_equal(take(FRAME_STDOUT, "5", 1), -EPROTO);
    assert_int_equal(take(FRAME_STDERR, "123", 3), 1);
    assert_int_equal(take_verdict((struct verdict){.output_bytes = {3, 3}}), -EPROTO);
    assert_int_equal(take_verdict((struct verdict){.output_bytes = {4, 4}}), -EPROTO);
    assert_int_equal(take_verdict((struct verdict){.output_bytes = {99, 3}}), 0);
    assert_true(result->out.truncated && result->out.total_bytes == 99 && !result->err.truncated);
}

TEST(no_limit_is_hit_that_was_not_set)
{
    start((struct transcript){0});
    assert_int_equal(take_verdict((struct verdict){.ending = ENDED_BY_TIMEOUT, 9}), -EPROTO);
    assert_int_equal(take_verdict((struct verdict){.ending = ENDED_BY_CPU_TIME, 9}), -EPROTO);
    assert_int_equal(take_verdict((struct verdict){.output_bytes = {1, 0}}), -EPROTO);
}

/* Any of these, repeated, would keep the library busy for ever at no cost in output. */
TEST(no_frame_is_free)
{
    start((struct transcript){.expects_value = true, .stdin_owed = 5});
    assert_int_equal(take(FRAME_STDOUT, "", 0), -EPROTO);
    assert_int_equal(take(FRAME_CREDIT, "\0\0\0\0", 4), -EPROTO);
    assert_int_equal(take(FRAME_CREDIT, "\1", 1), -EPROTO);
    assert_int_equal(take(FRAME_CREDIT, "\5\0\0\0", 4), 0);
    assert_int_equal(take(FRAME_CREDIT, "\1\0\0\0", 4), -EPROTO);
    assert_int_equal(take(FRAME_VALUE, "42!", 2), 0);
    assert_int_equal(take(FRAME_VALUE, "43", 2), -EPROTO);
    assert_int_equal(take(FRAME_PING, "", 0), -EPROTO);
    assert_string_equal(result->value, "42");
}

TEST(nothing_follows_the_verdict)
{
    start((struct transcript){0});
    assert_int_equal(take_verdict((struct verdict){0}), 0);
    assert_int_equal(take(FRAME_STDOUT, "late", 4), -EPROTO);
}

TEST(a_command_cut_short_keeps_its_counts_and_gains_the_console)
{
    start((struct transcript){0});
    take(FRAME_STDERR, "abc", 3);
    error_set("the guest hung");
    transcript_cut_short(&transcript, MAYFLY_TIMEOUT, "last lines\n");
    assert_true(transcript.done && result->exit_code == 124 && result->err.total_bytes == 3);
    assert_string_equal(result->message, "the guest hung");
    assert_string_equal(result->console, "last lines\n");

    start((struct transcript){0});
    transcript_cut_short(&transcript, MAYFLY_ERROR, "");
    assert_true(result->exit_code == 125 && result->signal == 0 && !result->console);
}
