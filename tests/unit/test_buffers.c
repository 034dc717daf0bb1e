/* Scattered bytes, against the same bytes in a row. */
#include "unit.h"
#include "virtio/buffers.h"

#define LARGEST_PIECE 8
#define ROOM          (BUFFERS_MAX * LARGEST_PIECE + 4)

static struct iovec pieces[BUFFERS_MAX];

/* Each piece is an allocation of its own, so that ASan sees a step outside it. Some are empty. */
static struct buffers scatter_pattern(void)
{
    struct buffers buffers = {pieces, (int)random_below(BUFFERS_MAX + 1), 0};
    for (int i = 0; i < buffers.count; i++) {
        size_t size = random_below(LARGEST_PIECE + 1);
        pieces[i] = (struct iovec){realloc(pieces[i].iov_base, size), size};
        pattern_fill(pieces[i].iov_base, size, buffers.size);
        buffers.size += size;
    }
    return buffers;
}

static size_t gather(const struct iovec *from, int count, uint8_t *to)
{
    size_t size = 0;
    for (int i = 0; i < count; i++) {
        for (size_t at = 0; at < from[i].iov_len; at++)
            to[size++] = ((const uint8_t *)from[i].iov_base)[at];
    }
    return size;
}

TEST(a_slice_has_what_exists_of_the_range_and_no_empty_piece)
{
    for (int round = 0; round < 3000; round++) {
        struct buffers buffers = scatter_pattern();
        size_t offset = random_below(buffers.size + 3), size = random_below(buffers.size + 3);
        struct iovec slice[BUFFERS_MAX];
        int count = buffers_slice(&buffers, offset, size, slice);
        assert_in_range(count, 0, buffers.count);
        for (int i = 0; i < count; i++)
            assert_true(slice[i].iov_len > 0);

        uint8_t flat[ROOM];
        size_t left = offset < buffers.size ? buffers.size - offset : 0;
        size_t found = gather(slice, count, flat);
        assert_int_equal(found, size < left ? size : left);
        assert_true(pattern_matches(flat, found, offset));
    }
}

TEST(reads_and_writes_move_everything_or_nothing)
{
    for (int round = 0; round < 3000; round++) {
        struct buffers buffers = scatter_pattern();
        size_t offset = random_below(buffers.size + 3), size = random_below(buffers.size + 3);
        bool fits = offset + size <= buffers.size;

        uint8_t data[ROOM] = {0}, expected[ROOM] = {0}, flat[ROOM];
        assert_int_equal(buffers_read(&buffers, offset, data, size), fits);
        pattern_fill(expected, fits ? size : 0, offset);
        assert_memory_equal(data, expected, ROOM);

        random_fill(data, size);
        assert_int_equal(buffers_write(&buffers, offset, data, size), fits);
        pattern_fill(expected, buffers.size, 0);
        if (fits)
            memcpy(expected + offset, data, size);
        assert_memory_equal(flat, expected, gather(pieces, buffers.count, flat));
    }
}

TEST(an_offset_and_a_size_cannot_wrap)
{
    uint8_t bytes[4] = {0};
    struct buffers buffers = {&(struct iovec){bytes, sizeof(bytes)}, 1, sizeof(bytes)};
    assert_false(buffers_read(&buffers, SIZE_MAX, bytes, 2));
    assert_false(buffers_write(&buffers, 2, bytes, SIZE_MAX));
}
