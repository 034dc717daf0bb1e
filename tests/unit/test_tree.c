/* Trees over a channel: honest ones arrive as they were, and hostile ones stay where they are put.
 */
#include <fcntl.h>

#include "unit.h"
#include "vmm/proto/tree.h"

static const struct tree_rules hostile = {true, 1 << 20, 1000, 0},
                               trusting = {false, 1 << 20, 1000, 0};

static struct channel sender, receiver;
static struct outcome outcome;
static uint64_t outside;
static int descriptors;

static void start(void)
{
    scratch_enter();
    channels_open(&sender, &receiver);
    outcome = (struct outcome){0};
    write_file("outside/secret", "secret");
    outside = tree_digest("outside");
    descriptors = open_descriptors();
}

static void finish(void)
{
    assert_int_equal(tree_digest("outside"), outside);
    assert_int_equal(open_descriptors(), descriptors);
    channel_close(&sender);
    channel_close(&receiver);
    scratch_leave();
}

static void put_link(const char *name, const char *target)
{
    put_entry(&sender, &(struct entry){.mode = S_IFLNK, .name = name, .link_target = target});
}

static void put_start(mode_t mode, const char *name)
{
    put_entry(&sender, &(struct entry){.mode = mode, .name = name});
}

static void put_end(void)
{
    channel_put(&sender, FRAME_END, NULL, 0);
}

static void put_file(const char *name, const char *text)
{
    put_start(S_IFREG | 0644, name);
    channel_put(&sender, FRAME_DATA, text, strlen(text));
    put_end();
}

static int receive(const char *path, struct tree_rules rules)
{
    assert_int_equal(channel_flush(&sender), 0);
    return tree_receive(&receiver, path, "given", rules, &outcome);
}

static int copy(const char *from, const char *to, struct tree_rules rules)
{
    int error = tree_send(&sender, from, &outcome);
    return error ? error : receive(to, rules);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_mode : 0;
}

static const char *contents(const char *path)
{
    static char text[64];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, text, sizeof(text) - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

/* --- Honest trees --- */

TEST(a_tree_arrives_with_its_modes_times_and_links)
{
    static char large[FRAME_MAX + 100];
    memset(large, 'x', sizeof(large) - 1);
    start();
    write_file("from/empty", "");
    write_file("from/a b/\n\xff", "odd");
    write_file("from/a b/large", large);
    assert_true(mkdir("from/hollow", 0750) == 0 && chmod("from/empty", 0500) == 0);
    assert_true(symlink("../outside", "from/link") == 0 && symlink("nowhere", "from/loose") == 0);
    const struct timespec before_1970[2] = {{-5, 123}, {-5, 123}};
    assert_int_equal(utimensat(AT_FDCWD, "from/empty", before_1970, 0), 0);

    assert_int_equal(copy("from", "missing/parents/to", hostile), 0);
    assert_int_equal(tree_digest("missing/parents/to"), tree_digest("from"));
    finish();
}

TEST(a_directory_is_merged_and_keeps_its_mode)
{
    start();
    write_file("from/both", "new");
    write_file("to/both", "old");
    write_file("to/kept", "kept");
    assert_true(chmod("from", 0777) == 0 && chmod("to", 0700) == 0);
    assert_int_equal(copy("from", "to", hostile), 0);
    assert_string_equal(contents("to/both"), "new");
    assert_string_equal(contents("to/kept"), "kept");
    assert_int_equal(mode_of("to"), S_IFDIR | 0700);
    finish();
}

TEST(a_file_goes_where_the_receiver_says)
{
    start();
    write_file("to/other", "");
    static const char *const places[][2] = {
        {"to", "to/given"}, {"to/new", "to/new"}, {"bare", "bare"}, {"made/", "made/given"}};
    for (size_t i = 0; i < COUNT(places); i++) {
        put_file("senders-choice", "text");
        assert_int_equal(receive(places[i][0], hostile), 0);
        assert_string_equal(contents(places[i][1]), "text");
    }
    finish();
}

TEST(special_files_are_left_out_and_failures_name_the_path)
{
    start();
    assert_true(mkdir("from", 0755) == 0 && mkfifo("from/pipe", 0644) == 0);
    assert_int_equal(copy("from", "to", hostile), 0);
    assert_int_equal(mode_of("to/pipe"), 0);
    assert_int_equal(copy("from/pipe", "to", hostile), -EINVAL);
    assert_int_equal(copy("from/absent", "to", hostile), -ENOENT);
    assert_says(outcome.text, "from/absent: No such file");
    assert_int_equal(copy("outside/secret", "from/pipe", hostile), -EINVAL);
    finish();
}

TEST(the_deepest_tree_that_is_sent_is_received)
{
    char path[PATH_MAX] = "from", *end = path + strlen(path);
    for (int depth = 0; depth < TREE_MAX_DEPTH; depth++)
        end = stpcpy(end, "/d");
    start();
    assert_int_equal(make_path(path, 0755), 0);
    assert_int_equal(copy("from", "to", hostile), 0);
    stpcpy(end, "/d");
    assert_int_equal(make_path(path, 0755), 0);
    assert_int_equal(copy("from", "to", hostile), -ELOOP);
    finish();
}

/* --- Hostile trees --- */

TEST(no_name_leads_out)
{
    static const char *const names[] = {"../outside/secret", "../outside/new", "..", "", "."};
    for (size_t i = 0; i < COUNT(names); i++) {
        start();
        put_start(S_IFDIR | 0755, "top");
        put_file(names[i], "overwritten");
        assert_int_equal(receive("to", hostile), -EPROTO);
        finish();
    }
}

TEST(a_link_is_replaced_and_never_written_or_walked_through)
{
    start();
    put_start(S_IFDIR | 0755, "top");
    put_link("file", "../outside/secret");
    put_file("file", "replaced");
    put_link("loose", "../outside/new");
    put_file("loose", "replaced");
    put_link("directory", "../outside");
    put_start(S_IFDIR | 0777, "directory");
    put_file("secret", "overwritten");
    assert_int_equal(receive("to", hostile), -ENOTDIR);
    assert_says(outcome.text, "to/directory");
    assert_true(S_ISREG(mode_of("to/file")) && S_ISREG(mode_of("to/loose")));
    finish();
}

TEST(a_hard_link_that_was_there_is_not_written_through)
{
    start();
    assert_int_equal(link("outside/secret", "to"), 0);
    put_file("top", "replaced");
    assert_int_equal(receive("to", hostile), 0);
    finish();
}

TEST(a_link_that_an_earlier_tree_planted_is_no_destination)
{
    start();
    assert_int_equal(symlink("outside", "planted"), 0);
    put_start(S_IFDIR | 0755, "top");
    put_file("secret", "overwritten");
    put_end();
    assert_int_equal(receive("planted", hostile), -ELOOP);
    finish();
}

TEST(the_top_is_no_link_and_nothing_is_a_device)
{
    start();
    put_link("top", "outside");
    assert_int_equal(receive("to", hostile), -EPROTO);
    put_start(S_IFDIR | 0755, "top");
    put_start(S_IFCHR | 0666, "device");
    assert_int_equal(receive("to", hostile), -EPROTO);
    assert_true(S_ISDIR(mode_of("to")) && mode_of("to/device") == 0);
    finish();
}

TEST(only_a_trusted_sender_makes_anything_set_id)
{
    start();
    write_file("from", "");
    assert_int_equal(chmod("from", 04755), 0);
    assert_true(copy("from", "trusted", trusting) == 0 && copy("from", "not", hostile) == 0);
    assert_int_equal(mode_of("trusted"), S_IFREG | 04755);
    assert_int_equal(mode_of("not"), S_IFREG | 0755);
    finish();
}

TEST(limits_are_on_the_whole_tree_and_exact)
{
    static const struct {
        struct tree_rules rules;
        int result;
    } cases[] = {{{true, 6, 2, 0}, 0},
                 {{true, 5, 2, 0}, -EFBIG},
                 {{true, 6, 1, 0}, -EFBIG},
                 {{true, 6, 2, 1}, -ETIMEDOUT}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        start();
        put_start(S_IFDIR | 0755, "top");
        put_file("a", "123");
        put_file("b", "456");
        put_end();
        assert_int_equal(receive("to", cases[i].rules), cases[i].result);
        assert_string_equal(contents("to/b"), cases[i].result ? "" : "456");
        finish();
    }
}

TEST(endless_depth_and_endless_empty_data_are_refused)
{
    start();
    put_start(S_IFREG | 0644, "top");
    channel_put(&sender, FRAME_DATA, NULL, 0);
    assert_int_equal(receive("file", hostile), -EPROTO);
    for (int depth = 0; depth < 2 * TREE_MAX_DEPTH; depth++)
        put_start(S_IFDIR | 0755, "d");
    assert_int_equal(receive("to", hostile), -EPROTO);
    finish();
}

TEST(a_sender_that_fails_or_stalls_leaves_the_old_file_and_no_other)
{
    start();
    put_start(S_IFREG | 0644, "top");
    channel_put(&sender, FRAME_DATA, "half", 4);
    put_done(&sender, &(struct outcome){EIO, "the sender's disk failed"});
    assert_int_equal(receive("outside/secret", hostile), -EIO);
    assert_string_equal(outcome.text, "the sender's disk failed");

    put_start(S_IFREG | 0644, "top");
    put_done(&sender, &(struct outcome){0});
    assert_int_equal(receive("outside/secret", hostile), -EPROTO);

    put_start(S_IFREG | 0644, "top");
    assert_int_equal(receive("outside/new", hostile), -ETIMEDOUT);
    finish();
}
