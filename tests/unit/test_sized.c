/* Option structures from callers older and newer than the library. */
#include "mayfly.h"
#include "unit.h"
#include "vmm/lib/sized.h"

static struct {
    size_t size, first, second;
} ours;

static int read_from(const size_t *theirs)
{
    memset(&ours, 0xff, sizeof(ours));
    return read_sized(&ours, sizeof(ours), theirs, "thing");
}

TEST(what_a_caller_lacks_is_zero_and_is_not_read)
{
    assert_int_equal(read_from(NULL), 0);
    assert_true(ours.first == 0 && ours.second == 0);
    assert_int_equal(read_from((size_t[]){2 * sizeof(size_t), 1}), 0);
    assert_true(ours.first == 1 && ours.second == 0);
}

TEST(a_newer_caller_may_pass_only_zeros_in_what_is_new)
{
    assert_int_equal(read_from((size_t[]){4 * sizeof(size_t), 1, 2, 0}), 0);
    assert_true(ours.first == 1 && ours.second == 2);
    assert_int_equal(read_from((size_t[]){4 * sizeof(size_t), 1, 2, ~(SIZE_MAX >> 1)}), -ENOTSUP);
    assert_says(mayfly_error(), "struct thing");
}

TEST(a_size_that_was_forgotten_is_refused_unread)
{
    static const size_t sizes[] = {0, 1, sizeof(size_t) + 1, 1 << 20, SIZE_MAX};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_int_equal(read_from((size_t[]){sizes[i]}), -EINVAL);
        assert_says(mayfly_error(), "sizeof");
    }
}
