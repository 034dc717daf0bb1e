/* The bodies of frames: each comes back as it went, and none is taken if it is cut or absurd. */
#include <limits.h>

#include "unit.h"
#include "vmm/proto/messages.h"

static struct channel channel = {.socket = -1};

/* Takes the body of the frame that was just put. It lasts until the next is. */
static struct wire_reader body_of(enum frame_type type)
{
    struct wire_reader reader = {queue_front(&channel.out), channel.out.size, false};
    uint32_t size = wire_get_u32(&reader);
    assert_int_equal(wire_get_u32(&reader), type | PROTOCOL_VERSION << 16);
    assert_int_equal(size, reader.size);
    queue_drop(&channel.out, channel.out.size);
    return reader;
}

static struct wire_reader cut(struct wire_reader body, size_t size)
{
    return (struct wire_reader){body.data, size, false};
}

static bool is_command(struct wire_reader body)
{
    struct command command;
    bool valid = get_command(body, &command);
    command_free(&command);
    return valid;
}

static bool command_passes(struct command command)
{
    put_command(&channel, &command);
    return is_command(body_of(FRAME_COMMAND));
}

static bool verdict_passes(struct verdict verdict)
{
    put_verdict(&channel, &verdict);
    return get_verdict(body_of(FRAME_VERDICT), &verdict);
}

static bool entry_passes(const char *name, const char *link_target)
{
    struct entry entry = {.name = name, .link_target = link_target};
    put_entry(&channel, &entry);
    return get_entry(body_of(FRAME_ENTRY), &entry);
}

static const char *repeated(size_t length)
{
    static char text[2 * PATH_MAX];
    memset(text, 'x', length);
    text[length] = '\0';
    return text;
}

/* A saved snapshot holds an old init, which knows these numbers and no others. */
TEST(numbers_never_change)
{
    static const int types[] = {
        FRAME_HELLO, FRAME_PING,   FRAME_FREEZE,  FRAME_COMMAND, FRAME_FILE,   FRAME_DONE,
        FRAME_STDIN, FRAME_END,    FRAME_SIGNAL,  FRAME_RESIZE,  FRAME_STDOUT, FRAME_STDERR,
        FRAME_VALUE, FRAME_CREDIT, FRAME_VERDICT, FRAME_ENTRY,   FRAME_DATA,
    };
    for (size_t i = 0; i < COUNT(types); i++)
        assert_int_equal(types[i], i + 1);
    assert_true(LANGUAGE_PYTHON == 2 && NEVER_STARTED == 5 && FILE_TREE_OUT == 8);
}

TEST(a_hello_comes_back)
{
    struct hello sent, got;
    random_fill(&sent, sizeof(sent));
    put_hello(&channel, &sent);
    struct wire_reader body = body_of(FRAME_HELLO);
    assert_true(get_hello(body, &got));
    assert_memory_equal(&got, &sent, sizeof(sent));
    for (size_t size = 0; size < body.size; size++)
        assert_false(get_hello(cut(body, size), &got));
}

TEST(an_outcome_comes_back_and_keeps_the_end_of_a_long_path)
{
    struct outcome sent, got;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.3000s/last", repeated(3000));
    assert_int_equal(outcome_fail(&sent, ENOENT, path, NULL), -ENOENT);
    put_done(&channel, &sent);
    assert_true(get_done(body_of(FRAME_DONE), &got) && got.code == ENOENT);
    assert_memory_equal(got.text, "...x", 4);
    assert_says(got.text, "x/last: No such file or directory");

    static const int absurd[] = {-1, 4096, INT_MIN};
    for (size_t i = 0; i < COUNT(absurd); i++) {
        put_done(&channel, &(struct outcome){absurd[i], ""});
        assert_false(get_done(body_of(FRAME_DONE), &got));
    }
}

TEST(a_command_comes_back)
{
    for (int round = 0; round < 50; round++) {
        struct command sent = {
            .user = "u",
            .directory = "/d",
            .code = "\xff\n",
            .argv = (const char *[]){"a", "", "c", NULL},
        };
        random_fill(&sent, offsetof(struct command, ulimits));
        sent.language = random_below(LANGUAGE_PYTHON + 1);
        sent.ulimit_count = round % (MAX_ULIMITS + 1);
        for (uint32_t i = 0; i < sent.ulimit_count; i++) {
            sent.ulimits[i].resource = i;
            sent.ulimits[i].soft = random_u64();
            sent.ulimits[i].hard = random_u64();
        }
        put_command(&channel, &sent);

        struct command got;
        struct wire_reader body = body_of(FRAME_COMMAND);
        assert_true(get_command(body, &got));
        assert_memory_equal(&got, &sent, offsetof(struct command, ulimits));
        for (uint32_t i = 0; i < sent.ulimit_count; i++)
            assert_true(got.ulimits[i].resource == i &&
                        got.ulimits[i].soft == sent.ulimits[i].soft &&
                        got.ulimits[i].hard == sent.ulimits[i].hard);
        char strings[64];
        snprintf(strings, sizeof(strings), "%s|%s|%s|%s|%s|%s|%s", got.user, got.directory,
                 got.session, got.code, got.argv[0], got.argv[1], got.argv[2]);
        assert_string_equal(strings, "u|/d||\xff\n|a||c");
        assert_true(!got.argv[3] && !got.env[0]);
        command_free(&got);
        assert_false(is_command(cut(body, random_below(body.size / 2))));
    }
}

TEST(a_command_needs_a_known_language_and_a_program_needs_a_name)
{
    assert_true(command_passes((struct command){.language = LANGUAGE_SHELL}));
    assert_false(command_passes((struct command){.language = LANGUAGE_PROGRAM}));
    assert_false(command_passes((struct command){.language = 100}));
}

TEST(no_count_in_a_command_is_believed)
{
    put_command(&channel, &(struct command){.language = LANGUAGE_SHELL});
    struct wire_reader body = body_of(FRAME_COMMAND);
    static const size_t ulimits_argv_and_env[] = {52, 76, 80};
    for (size_t i = 0; i < COUNT(ulimits_argv_and_env); i++) {
        uint8_t *count = (uint8_t *)body.data + ulimits_argv_and_env[i];
        memset(count, 0xff, 4);
        assert_false(is_command(body));
        memset(count, 0, 4);
        assert_true(is_command(body));
    }
}

TEST(a_verdict_comes_back_and_a_newer_ones_extra_fields_are_ignored)
{
    struct verdict sent = {ENDED_BY_OOM, 9, {1, 2}, 3, 4, 5, true, "why"}, got;
    put_verdict(&channel, &sent);
    wire_put_string(&channel.out, "from a later version");
    channel_end(&channel);
    assert_true(get_verdict(body_of(FRAME_VERDICT), &got));
    assert_memory_equal(&got, &sent, offsetof(struct verdict, session_ended) + 1);
    assert_string_equal(got.message, "why");
}

TEST(a_verdicts_code_must_fit_its_ending)
{
    static const uint32_t ranges[][2] = {
        [ENDED_BY_EXIT] = {0, 255},    [ENDED_BY_SIGNAL] = {1, 64}, [ENDED_BY_TIMEOUT] = {1, 64},
        [ENDED_BY_CPU_TIME] = {1, 64}, [ENDED_BY_OOM] = {1, 64},    [NEVER_STARTED] = {125, 127},
    };
    for (uint32_t code = 0; code < 300; code++) {
        for (uint32_t ending = 0; ending < COUNT(ranges); ending++)
            assert_int_equal(verdict_passes((struct verdict){.ending = ending, .code = code}),
                             code >= ranges[ending][0] && code <= ranges[ending][1]);
        assert_false(verdict_passes((struct verdict){.ending = COUNT(ranges), .code = code}));
    }
    assert_true(verdict_passes((struct verdict){.cpu_ms = (UINT64_C(1) << 53) - 1}));
    assert_false(verdict_passes((struct verdict){.cpu_ms = UINT64_C(1) << 53}));
}

TEST(a_file_request_comes_back)
{
    struct file_request got;
    put_file_request(&channel, &(struct file_request){FILE_TREE_IN, 0640, "/a/b", "c"});
    assert_true(get_file_request(body_of(FRAME_FILE), &got));
    assert_true(got.operation == FILE_TREE_IN && got.permissions == 0640);
    assert_string_equal(got.path, "/a/b");
    assert_string_equal(got.name, "c");

    put_file_request(&channel, &(struct file_request){.operation = 100});
    assert_false(get_file_request(body_of(FRAME_FILE), &got));
}

TEST(an_entry_comes_back)
{
    struct entry got;
    put_entry(&channel, &(struct entry){0120777, 1, 2, UINT64_MAX, -5, "name", "../target"});
    struct wire_reader body = body_of(FRAME_ENTRY);
    assert_true(get_entry(body, &got) && got.mode == 0120777 && got.uid == 1 && got.gid == 2);
    assert_true(got.size == UINT64_MAX && got.modified_ns == -5);
    assert_string_equal(got.name, "name");
    assert_string_equal(got.link_target, "../target");
    for (size_t size = 0; size < body.size; size++)
        assert_false(get_entry(cut(body, size), &got));
}

TEST(an_entrys_name_is_one_component)
{
    static const char *const refused[] = {"", ".", "..", "/", "/a", "a/", "a/b", "../a"};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(entry_passes(refused[i], ""));
    assert_true(entry_passes("...", "") && entry_passes("\n\\\xff", ""));
    assert_true(entry_passes(repeated(NAME_MAX), ""));
    assert_false(entry_passes(repeated(NAME_MAX + 1), ""));
    assert_true(entry_passes("a", repeated(PATH_MAX - 1)));
    assert_false(entry_passes("a", repeated(PATH_MAX)));
}
