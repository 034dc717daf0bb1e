/* Frames over a socket, from a peer that may be slow, gone or lying. */
#include <sys/socket.h>

#include "unit.h"
#include "vmm/proto/channel.h"

static struct channel sender = {.socket = -1}, receiver = {.socket = -1};
static struct frame frame;
static uint8_t bytes[FRAME_MAX + 1];

static void start(void)
{
    channel_close(&sender);
    channel_close(&receiver);
    channels_open(&sender, &receiver);
}

static void send_raw(const void *data, size_t size)
{
    assert_int_equal(write(sender.socket, data, size), size);
}

TEST(a_frame_is_size_type_version_and_body)
{
    start();
    channel_put(&sender, 0x0807, "abc", 3);
    assert_int_equal(sender.out.size, 11);
    assert_memory_equal(queue_front(&sender.out), "\3\0\0\0\7\10\1\0abc", 11);
}

TEST(frames_arrive_whole_however_the_stream_is_cut)
{
    start();
    size_t sizes[300];
    for (size_t i = 0; i < COUNT(sizes); i++) {
        sizes[i] = i == 0 ? FRAME_MAX : random_below(i % 10 ? 20 : FRAME_MAX);
        pattern_fill(bytes, sizes[i], i);
        channel_put(&sender, i, bytes, sizes[i]);
    }
    for (size_t i = 0; i < COUNT(sizes); i++) {
        while (channel_try_receive(&receiver, &frame) != 0) {
            assert_true(sender.out.size > 0 && !channel_has_frame(&receiver));
            size_t piece = 1 + random_below(random_below(8) ? 10 : 20000);
            piece = piece < sender.out.size ? piece : sender.out.size;
            send_raw(queue_front(&sender.out), piece);
            queue_drop(&sender.out, piece);
        }
        assert_true(frame.type == i && frame.body.size == sizes[i]);
        assert_true(pattern_matches(frame.body.data, frame.body.size, i));
    }
}

TEST(a_bad_header_is_refused_before_its_body_is_awaited)
{
    static const char *const headers[] = {"\1\0\1\0\1\0\1\0", "\377\377\377\377\1\0\1\0",
                                          "\1\0\0\0\1\0\2\0", "\1\0\0\0\1\0\0\0"};
    for (size_t i = 0; i < COUNT(headers); i++) {
        start();
        send_raw(headers[i], FRAME_HEADER_SIZE);
        assert_int_equal(channel_receive(&receiver, &frame), -EPROTO);
        assert_true(channel_has_frame(&receiver));
        assert_int_equal(channel_receive(&receiver, &frame), -EPROTO);
        assert_true(receiver.in.capacity < 4096);
    }
}

TEST(what_a_peer_sent_before_it_went_is_still_read)
{
    start();
    channel_put(&sender, 1, "whole", 5);
    assert_int_equal(channel_flush(&sender), 0);
    send_raw("\5\0\0\0\2\0\1\0ha", 10);
    channel_close(&sender);

    channel_put(&receiver, 3, NULL, 0);
    assert_int_equal(channel_flush(&receiver), -EPIPE);
    assert_int_equal(channel_receive(&receiver, &frame), 0);
    assert_int_equal(channel_receive(&receiver, &frame), -EPIPE);
}

TEST(patience_runs_out_in_both_directions)
{
    start();
    channel_init(&receiver, receiver.socket, FRAME_MAX, 5);
    assert_int_equal(channel_try_receive(&receiver, &frame), -EAGAIN);
    assert_int_equal(channel_receive(&receiver, &frame), -ETIMEDOUT);

    do
        channel_put(&receiver, 1, bytes, FRAME_MAX);
    while (channel_try_flush(&receiver) == 0);
    assert_int_equal(channel_try_flush(&receiver), -EAGAIN);
    assert_int_equal(channel_flush(&receiver), -ETIMEDOUT);
}

TEST(a_trickle_earns_little_patience_and_a_flood_no_more_than_all)
{
    start();
    channel_init(&receiver, receiver.socket, FRAME_MAX, 1000);
    receiver.patience_us = 0;
    channel_put(&sender, 1, NULL, 0);
    assert_true(channel_flush(&sender) == 0 && channel_receive(&receiver, &frame) == 0);
    assert_in_range(receiver.patience_us, 1, 1000);

    channel_put(&sender, 1, bytes, FRAME_MAX);
    assert_true(channel_flush(&sender) == 0 && channel_receive(&receiver, &frame) == 0);
    assert_int_equal(receiver.patience_us, 1000000);
}

TEST(a_read_becomes_a_frame_only_if_it_gave_something)
{
    start();
    int file = file_holding("abcde", 5);
    assert_int_equal(channel_put_from(&sender, 1, file, 3), 3);
    assert_int_equal(channel_put_from(&sender, 1, file, 3), 2);
    assert_int_equal(channel_put_from(&sender, 1, file, 3), 0);
    close(file);
    assert_true(channel_put_from(&sender, 1, -1, 3) < 0 && errno == EBADF);
    assert_int_equal(sender.out.size, 2 * FRAME_HEADER_SIZE + 5);
    assert_memory_equal(queue_front(&sender.out), "\3\0\0\0\1\0\1\0abc\2\0\0\0\1\0\1\0de", 21);
}

TEST(a_frame_that_ran_out_of_memory_is_never_sent)
{
    start();
    queue_reserve(channel_begin(&sender, 1), SIZE_MAX);
    channel_end(&sender);
    assert_int_equal(channel_flush(&sender), -ENOMEM);
    assert_int_equal(channel_try_receive(&receiver, &frame), -EAGAIN);
    assert_int_equal(receiver.in.size, 0);
}
