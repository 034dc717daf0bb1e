/* A stored guest's manifest. */
#include "unit.h"

#include "vmm/lib/big_files.h"
#include "vmm/lib/manifest.h"

#define VERSION_OFFSET 20

static const struct manifest sample = {
    .shape = {.accel = MAYFLY_ACCEL_KVM, .cpus = 2, .memory_bytes = 512 << 20, .disk_bytes = 3},
    .epoch = 4,
    .inputs = 5,
    .processor = "cpu",
    .parts = {{6, 7, 8}, {9, 10, 11}, {12, 13, 14}},
};

/* Saved snapshots have these bytes. Never change them: add the next version beside them. */
static const uint8_t version_1[] = "\20\0\0\0mayfly snapshot\0"
                                   "\1\0\0\0"
                                   "\1\0\0\0\2\0\0\0\0\0\0\40\0\0\0\0\3\0\0\0\0\0\0\0"
                                   "\4\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0"
                                   "\4\0\0\0cpu\0"
                                   "\6\0\0\0\0\0\0\0\7\0\0\0\0\0\0\0\10\0\0\0\0\0\0\0"
                                   "\11\0\0\0\0\0\0\0\12\0\0\0\0\0\0\0\13\0\0\0\0\0\0\0"
                                   "\14\0\0\0\0\0\0\0\15\0\0\0\0\0\0\0\16\0\0\0\0\0\0\0"
                                   "\x96\x45\x95\x75\xf8\x2b\xe4\xbf";
#define SIZE (sizeof(version_1) - 1)

static struct manifest decoded;

/* Decodes version 1 with one byte changed, and the checksum made to fit. */
static int decode_with(size_t offset, uint8_t value)
{
    uint8_t bytes[SIZE];
    memcpy(bytes, version_1, SIZE);
    bytes[offset] = value;
    memcpy(bytes + SIZE - 8, &(uint64_t){checksum_of(bytes, SIZE - 8)}, 8);
    return manifest_decode(bytes, SIZE, &decoded);
}

TEST(version_1_is_read_and_written)
{
    assert_int_equal(manifest_decode(version_1, SIZE, &decoded), 0);
    assert_memory_equal(&decoded, &sample, sizeof(sample));

    struct byte_queue out = {0};
    manifest_encode(&sample, &out);
    assert_int_equal(out.size, SIZE);
    assert_memory_equal(queue_front(&out), version_1, SIZE);
    queue_free(&out);
}

TEST(the_largest_manifest_is_within_the_limit)
{
    struct manifest largest = sample;
    memset(largest.processor, 'x', sizeof(largest.processor) - 1);
    struct byte_queue out = {0};
    manifest_encode(&largest, &out);
    assert_true(out.size < MANIFEST_MAX);
    assert_int_equal(manifest_decode(queue_front(&out), out.size, &decoded), 0);
    assert_string_equal(decoded.processor, largest.processor);
    queue_free(&out);
}

TEST(any_flipped_bit_lost_byte_or_extra_byte_is_noticed)
{
    for (size_t bit = 0; bit < 8 * SIZE; bit++) {
        uint8_t bytes[SIZE];
        memcpy(bytes, version_1, SIZE);
        bytes[bit / 8] ^= 1u << bit % 8;
        assert_true(manifest_decode(bytes, SIZE, &decoded) < 0);
    }
    for (size_t size = 0; size <= SIZE + 1; size++)
        assert_int_equal(manifest_decode(version_1, size, &decoded), size == SIZE ? 0 : -EBADMSG);
    assert_says(mayfly_error(), "damaged");
}

TEST(a_newer_version_is_not_called_damaged)
{
    assert_int_equal(decode_with(VERSION_OFFSET, 99), -ENOTSUP);
    assert_says(mayfly_error(), "version 99, which is newer");
}

TEST(a_right_checksum_does_not_excuse_what_was_never_written)
{
    assert_int_equal(decode_with(VERSION_OFFSET, 1), 0);
    assert_int_equal(decode_with(VERSION_OFFSET - 2, 'T'), -EBADMSG);
    assert_int_equal(decode_with(VERSION_OFFSET, 0), -EBADMSG);
}
