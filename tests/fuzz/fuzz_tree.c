/*
 * A hostile tree arrives in a directory that has a neighbour. The neighbour must not change, the
 * limits must hold, and whatever was made must survive being sent on honestly.
 *
 * Names and links come from fixed lists, and ".." is offered once. So even a receiver that was
 * wholly broken could not get out of the scratch directory.
 */
#include <dirent.h>
#include <errno.h>
#include <ftw.h>

#include "input.h"
#include "vmm/proto/tree.h"

#define DESTINATION "area/to"

static struct channel sender, receiver;
static bool parent_offered;

static const char *take_name(void)
{
    static const char *const plain[] = {"a", "b", "outside", "secret"};
    static const char *const odd[] = {"", ".", "a/b", "../outside", "../outside/secret", ".."};
    if (!take_rarely())
        return TAKE_ONE_OF(plain);
    unsigned choice = take_below(COUNT(odd) - parent_offered);
    parent_offered |= choice == COUNT(odd) - 1;
    return odd[choice];
}

/* The owner keeps every permission, so that the checks can read it all. */
static void send_entry(mode_t type)
{
    static const char *const targets[] = {"../outside", "../outside/secret", "../outside/new", "a",
                                          ""};
    struct entry entry = {
        .mode = type | S_IRWXU | (take_u16() & 07777),
        .modified_ns = (int64_t)take_usually(0),
        .name = take_name(),
        .link_target = TAKE_ONE_OF(targets),
    };
    put_entry(&sender, &entry);
}

static void send_file(void)
{
    static const uint8_t zeros[FRAME_MAX];
    send_entry(S_IFREG);
    size_t size = take_rarely() && sender.out.size < FRAME_MAX ? FRAME_MAX : take_below(64);
    if (size > 0)
        channel_put(&sender, FRAME_DATA, zeros, size);
    if (!take_rarely())
        channel_put(&sender, FRAME_END, NULL, 0);
}

static void send_something_out_of_place(void)
{
    unsigned choice = take_below(3);
    if (choice == 0)
        send_entry(take_below(16) << 12);
    else if (choice == 1)
        put_done(&sender, &(struct outcome){take_below(2) ? EIO : 0, "failed"});
    else
        channel_put(&sender, take_below(FRAME_DATA + 1), NULL, 0);
}

static void send_tree(void)
{
    int depth = 0, count = 0;
    do {
        unsigned choice = take_rarely() ? 4 : take_below(depth ? 4 : 2);
        if (choice == 0) {
            send_entry(S_IFDIR);
            depth++;
        } else if (choice == 1) {
            send_file();
        } else if (choice == 2) {
            send_entry(S_IFLNK);
        } else if (choice == 3) {
            channel_put(&sender, FRAME_END, NULL, 0);
            depth--;
        } else {
            send_something_out_of_place();
        }
    } while (depth > 0 && ++count < 24 && input_left());
    for (; depth > 0; depth--)
        channel_put(&sender, FRAME_END, NULL, 0);
    assert(channel_flush(&sender) == 0);
}

static struct tree_rules left;

static int check_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)type;
    assert(!strstr(path, ".mayfly-") && !(status->st_mode & 07000));
    assert(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
    assert(place->level == 0 || left.max_entries-- > 0);
    if (S_ISREG(status->st_mode)) {
        assert((uint64_t)status->st_size <= left.max_bytes);
        left.max_bytes -= status->st_size;
    }
    return 0;
}

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    int count = -2;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void receive_hostile_tree(void)
{
    struct tree_rules rules = {true, 2 * FRAME_MAX >> take_below(12), 32 >> take_below(6), 0};
    struct outcome outcome = {0};
    channels_open(&sender, &receiver);
    send_tree();
    int error = tree_receive(&receiver, DESTINATION, "given", rules, &outcome);
    assert(outcome.code ? error == -outcome.code
                        : error == 0 || error == -EPROTO || error == -ETIMEDOUT);
    left.max_bytes += rules.max_bytes;
    left.max_entries += rules.max_entries + 1;
    channel_close(&sender);
    channel_close(&receiver);
}

static void send_on(bool exists)
{
    struct outcome outcome = {0};
    channels_open(&sender, &receiver);
    int error = tree_send(&sender, DESTINATION, &outcome);

    /* Nobody reads meanwhile, so a large tree may not fit the socket. */
    assert(exists ? error == 0 || error == -ETIMEDOUT : error == -ENOENT);
    if (!error) {
        struct tree_rules rules = {false, UINT64_MAX, UINT64_MAX, 0};
        assert(tree_receive(&receiver, "copy", "given", rules, &outcome) == 0);
        assert(tree_digest("copy") == tree_digest(DESTINATION));
    }
    channel_close(&sender);
    channel_close(&receiver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    int descriptors = open_descriptors();
    scratch_enter();
    assert(make_path("area/outside", 0755) == 0);
    write_file("area/outside/secret", "secret");
    uint64_t outside = tree_digest("area/outside");

    /* A second tree meets whatever the first has planted. */
    parent_offered = false;
    left = (struct tree_rules){0};
    for (unsigned trees = 1 + take_below(2); trees > 0; trees--)
        receive_hostile_tree();

    bool exists = nftw(DESTINATION, check_entry, 16, FTW_PHYS) == 0;
    assert(tree_digest("area/outside") == outside);
    assert(count_entries(".") == 1 && count_entries("area") == 1 + exists);
    send_on(exists);
    scratch_leave();
    assert(open_descriptors() == descriptors);
    return 0;
}
