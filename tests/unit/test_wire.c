/* The byte queue, and the fields that go into it. */
#include "unit.h"
#include "vmm/proto/wire.h"

#define READER(literal)                                                                            \
    ((struct wire_reader){(const uint8_t *)(literal), sizeof(literal) - 1, false})

TEST(fields_are_little_endian_and_strings_are_counted)
{
    static const char expected[] = "\4\3\2\1\10\7\6\5\4\3\2\1\3\0\0\0hi\0\1\0\0\0\0";
    struct byte_queue queue = {0};
    wire_put_u32(&queue, 0x01020304);
    wire_put_u64(&queue, 0x0102030405060708);
    wire_put_string(&queue, "hi");
    wire_put_string(&queue, NULL);
    assert_int_equal(queue.size, sizeof(expected) - 1);
    assert_memory_equal(queue_front(&queue), expected, queue.size);
    queue_free(&queue);

    struct wire_reader reader = READER(expected);
    assert_int_equal(wire_get_u32(&reader), 0x01020304);
    assert_int_equal(wire_get_u64(&reader), 0x0102030405060708);
    assert_string_equal(wire_get_string(&reader), "hi");
    assert_string_equal(wire_get_string(&reader), "");
    assert_true(!reader.failed && reader.size == 0);
}

TEST(a_string_has_one_nul_and_it_is_last)
{
    struct wire_reader readers[] = {
        READER("\0\0\0\0"),     READER("\2\0\0\0hi"),           READER("\3\0\0\0\0i\0"),
        READER("\4\0\0\0hi\0"), READER("\377\377\377\377hi\0"), READER("\1\0"),
    };
    for (size_t i = 0; i < COUNT(readers); i++) {
        assert_string_equal(wire_get_string(&readers[i]), "");
        assert_true(readers[i].failed);
    }
}

TEST(a_failed_read_gives_zero_and_so_does_every_later_one)
{
    struct wire_reader reader = READER("123456");
    assert_int_equal(wire_get_u64(&reader), 0);
    assert_true(reader.failed);
    assert_null(wire_get_bytes(&reader, 1));
}

TEST(a_queue_that_cannot_grow_stays_failed)
{
    struct byte_queue queue = {0};
    wire_put_u32(&queue, 1);
    assert_null(queue_reserve(&queue, SIZE_MAX - 2));
    wire_put_u32(&queue, 2);
    assert_true(queue.failed && queue.size == 4);
    queue_free(&queue);
}

TEST(a_queue_keeps_order_in_memory_that_follows_what_it_holds)
{
    struct byte_queue queue = {0};
    size_t added = 0, dropped = 0, most = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t data[1000];
        size_t size = random_below(sizeof(data));
        pattern_fill(data, size, added);
        queue_append(&queue, data, size);
        added += size;
        most = queue.size > most ? queue.size : most;
        assert_int_equal(queue.size, added - dropped);
        assert_true(pattern_matches(queue_front(&queue), queue.size, dropped));

        size = random_below(4) ? 0 : random_below(queue.size + 1);
        queue_drop(&queue, size);
        dropped += size;
    }
    assert_true(queue.capacity <= 2 * most);
    queue_free(&queue);
}
