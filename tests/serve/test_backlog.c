/* An exec's buffer: what a reader gets, what it is told it missed, and what that costs. */
#include "tools/serve/backlog.h"
#include "unit.h"

#define LIMIT   4096
#define LARGEST 300

/* A piece's size and bytes follow from its number. */
static size_t size_of(uint64_t number)
{
    return 1 + number * 7919 % LARGEST;
}

static void add_next(struct backlog *backlog)
{
    char data[LARGEST];
    uint64_t number = backlog->count + 1;
    memset(data, (int)(number & 0x7f), sizeof(data));
    backlog_add(backlog, number % 2, data, size_of(number));
}

static uint64_t weight_after(const struct backlog *backlog, uint64_t number)
{
    uint64_t weight = 0;
    while (number < backlog->count)
        weight += size_of(++number) + PIECE_OVERHEAD;
    return weight;
}

TEST(a_reader_gets_each_piece_in_order_or_is_told_of_the_gap)
{
    struct backlog backlog = {.limit = LIMIT};
    uint64_t last = 0, gaps = 0;
    for (int step = 0; step < 100000; step++) {
        const struct piece *piece;
        unsigned choice = random_below(100);
        if (choice < 50 && !backlog_is_ahead(&backlog)) {
            add_next(&backlog);
            assert_true(backlog.weight <= LIMIT);
        } else if (choice < 92 && (piece = backlog_read(&backlog))) {
            assert_int_equal(piece->number, ++last);
            assert_int_equal(piece->size, size_of(last));
            assert_int_equal(piece->is_stderr, last % 2);
            assert_int_equal(piece->data[piece->size - 1], last & 0x7f);
        } else if (choice >= 92 && choice < 96) {
            backlog_detach(&backlog);
        } else if (choice >= 96) {
            last -= random_below(last < 5 ? last + 1 : 5); /* lost in a socket */
            uint64_t missed = backlog_attach(&backlog, last);
            assert_int_equal(missed > 0, weight_after(&backlog, last) > LIMIT);
            last += missed;
            gaps += missed > 0;
        }
    }
    assert_true(gaps > 100);
    backlog_free(&backlog);
}

TEST(what_is_unread_is_kept_even_past_the_limit)
{
    struct backlog backlog = {.limit = 1, .has_reader = true};
    for (int i = 0; i < 3; i++)
        add_next(&backlog);
    assert_true(backlog_is_ahead(&backlog));
    for (uint64_t number = 1; number <= 3; number++)
        assert_int_equal(backlog_read(&backlog)->number, number);
    assert_false(backlog_is_ahead(&backlog));
    backlog_free(&backlog);
}
