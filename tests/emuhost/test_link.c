/* What the daemon does when QEMU breaks the rules of the link. */
#include "rig.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static struct rig rig;
static const uint8_t zeros[FRAME_MAX_PAYLOAD];

static int set_up(void **state)
{
    (void)state;
    rig_open(&rig);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rig_close(&rig);
    return 0;
}

static int relay(enum frame_type type, uint64_t id, uint32_t length)
{
    return rig_send_frame(&rig, PORT_RELAY, (struct frame_header){type, length, id}, zeros);
}

/* Returns the result in the daemon's answer. */
static int64_t ask(enum frame_type type, uint64_t id, const void *payload, uint32_t length)
{
    struct frame_header question = {type, length, id};
    assert_int_equal(rig_send_frame(&rig, PORT_FILES, question, payload), 0);
    struct {
        struct frame_header header;
        int64_t result;
    } answer;
    assert_int_equal(read(rig.ports[PORT_FILES], &answer, sizeof answer), sizeof answer);
    rig_discard(rig.ports[PORT_FILES]);
    return answer.result;
}

static void malformed_frames_end_the_link(void **state)
{
    (void)state;
    static const struct {
        int port;
        struct frame_header header;
        struct extent payload;
    } cases[] = {
        {PORT_RELAY, {0, 0, RIG_CONNECTION}, {0}},
        {PORT_RELAY, {FRAME_START, 16, RIG_CONNECTION}, {0}},
        {PORT_RELAY, {FRAME_EXITED, 1, RIG_CONNECTION}, {0}},
        {PORT_RELAY, {FRAME_CREDIT, 3, RIG_STREAM}, {0}},
        {PORT_RELAY, {FRAME_CREDIT, 4, RIG_STREAM}, {.offset = 1}},
        {PORT_FILES, {FRAME_DATA, 0, RIG_EXECUTABLE}, {0}},
        {PORT_FILES, {FRAME_READ, 15, RIG_EXECUTABLE}, {0}},
        {PORT_FILES, {FRAME_READ, 16, RIG_EXECUTABLE}, {.length = EXTENT_MAX + 1}},
        {PORT_FILES, {FRAME_READ, 16, RIG_EXECUTABLE}, {.offset = INT64_MAX, .length = 1}},
        {PORT_FILES, {FRAME_WRITE, 16, RIG_WRITABLE}, {.length = 1}},
        {PORT_FILES, {FRAME_RESIZE, 16, RIG_WRITABLE}, {.offset = UINT64_MAX}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rig_open(&rig);
        assert_int_equal(rig_send_frame(&rig, cases[i].port, cases[i].header, &cases[i].payload),
                         -EPROTO);
        rig_close(&rig);
    }
}

static void an_oversized_frame_is_refused_at_its_header(void **state)
{
    (void)state;
    struct frame_header header = {FRAME_DATA, FRAME_MAX_PAYLOAD + 1, RIG_STREAM};
    assert_int_equal(rig_send_bytes(&rig, PORT_RELAY, &header, sizeof header), -EPROTO);
}

static void a_frame_may_arrive_byte_by_byte(void **state)
{
    (void)state;
    struct frame_header header = {FRAME_DATA, 1, RIG_STREAM};
    for (size_t i = 0; i < sizeof header; i++)
        assert_int_equal(rig_send_bytes(&rig, PORT_RELAY, (char *)&header + i, 1), 0);
    assert_int_equal(rig_send_bytes(&rig, PORT_RELAY, "x", 1), 0);
    char received[2] = "";
    assert_int_equal(read(rig.stream, received, sizeof received), 1);
    assert_string_equal(received, "x");
}

static void a_packet_has_a_limit(void **state)
{
    (void)state;
    assert_int_equal(relay(FRAME_DATA, RIG_CONNECTION, PACKET_MAX_LENGTH), 0);
    assert_int_equal(relay(FRAME_DATA, RIG_CONNECTION, PACKET_MAX_LENGTH + 1), -EPROTO);
}

static void data_without_credit_is_not_hoarded(void **state)
{
    (void)state;
    int error = 0;
    for (int i = 0; i < 256 && !error; i++)
        error = relay(FRAME_DATA, RIG_STREAM, CHANNEL_WINDOW / 4);
    assert_int_equal(error, -EPROTO);
}

static void no_data_follows_the_end(void **state)
{
    (void)state;
    assert_int_equal(relay(FRAME_END, RIG_STREAM, 0), 0);
    assert_int_equal(relay(FRAME_DATA, RIG_STREAM, 1), -EPROTO);
}

static void answers_that_nobody_reads_are_not_hoarded(void **state)
{
    (void)state;
    assert_int_equal(pwrite(rig.writable, "x", 1, EXTENT_MAX - 1), 1);
    struct frame_header header = {FRAME_READ, sizeof(struct extent), RIG_WRITABLE};
    int error = 0;
    for (int i = 0; i < 64 && !error; i++)
        error = rig_send_frame(&rig, PORT_FILES, header, &(struct extent){0, EXTENT_MAX});
    assert_int_equal(error, -EPROTO);
}

static void a_read_only_file_can_only_be_read(void **state)
{
    (void)state;
    struct extent write[] = {{.length = sizeof(struct extent)}, {0}};
    assert_int_equal(ask(FRAME_WRITE, RIG_WRITABLE, write, sizeof write), write->length);
    assert_int_equal(ask(FRAME_WRITE, RIG_EXECUTABLE, write, sizeof write), -EBADF);
    assert_int_equal(ask(FRAME_RESIZE, RIG_EXECUTABLE, zeros, sizeof(struct extent)), -EBADF);
    assert_int_equal(ask(FRAME_RELEASE, RIG_EXECUTABLE, NULL, 0), -EBADF);
    assert_int_equal(ask(FRAME_SIZE, RIG_EXECUTABLE, NULL, 0), strlen(RIG_EXECUTABLE_TEXT));
}

static void nothing_outlasts_its_connection(void **state)
{
    (void)state;
    assert_int_equal(relay(FRAME_CLOSE, RIG_CONNECTION, 0), 0);
    assert_int_equal(ask(FRAME_SIZE, RIG_EXECUTABLE, NULL, 0), -ESTALE);
    assert_int_equal(ask(FRAME_SIZE, RIG_WRITABLE, NULL, 0), -ESTALE);
    assert_int_equal(relay(FRAME_DATA, RIG_STREAM, 1), 0);
    char byte;
    assert_int_equal(read(rig.stream, &byte, 1), 0);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_frames_end_the_link),
        RIGGED(an_oversized_frame_is_refused_at_its_header),
        RIGGED(a_frame_may_arrive_byte_by_byte),
        RIGGED(a_packet_has_a_limit),
        RIGGED(data_without_credit_is_not_hoarded),
        RIGGED(no_data_follows_the_end),
        RIGGED(answers_that_nobody_reads_are_not_hoarded),
        RIGGED(a_read_only_file_can_only_be_read),
        RIGGED(nothing_outlasts_its_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
