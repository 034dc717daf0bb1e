/* The grace that a guest gets after its deadline, on a pretended clock. */
#include "unit.h"
#include "vmm/lib/overtime.h"

#define SECOND   INT64_C(1000000)
#define START    (100 * SECOND)
#define DEADLINE (START + 30 * SECOND)

/* Waits for a silent guest as the library does, and returns when it was given up. */
static int64_t give_up_time(bool emulated)
{
    struct overtime overtime = overtime_from(START, 30000, emulated);
    int64_t now = START;
    for (int waits = 0; !overtime_is_up(&overtime); waits++) {
        assert_true(waits < 100);
        now = overtime_begin_wait(&overtime, now);
        overtime_end_wait(&overtime, now);
    }
    return now;
}

TEST(a_silent_guest_gets_a_fixed_grace)
{
    assert_int_equal(give_up_time(false), DEADLINE + 5 * SECOND);
    assert_int_equal(give_up_time(true), DEADLINE + 15 * SECOND);
}

TEST(without_a_timeout_there_is_no_end)
{
    struct overtime overtime = overtime_from(START, 0, false);
    for (int64_t now = START; now < 1000 * SECOND; now += 10 * SECOND) {
        assert_int_equal(overtime_begin_wait(&overtime, now), NO_DEADLINE);
        overtime_end_wait(&overtime, now + 10 * SECOND);
        assert_false(overtime_is_up(&overtime) || overtime_spend_bytes(&overtime, now, 1 << 30));
    }
}

TEST(a_trickle_does_not_stretch_the_grace)
{
    struct overtime overtime = overtime_from(START, 30000, false);
    int64_t now = START;
    for (; !overtime_is_up(&overtime) && now < 1000 * SECOND; now += 1000) {
        overtime_begin_wait(&overtime, now);
        overtime_end_wait(&overtime, now + 1000);
    }
    assert_int_equal(now, DEADLINE + 5 * SECOND);
}

TEST(the_callers_slowness_is_not_charged_to_the_guest)
{
    struct overtime overtime = overtime_from(START, 30000, false);
    for (int64_t now = DEADLINE; now < DEADLINE + 1000 * SECOND; now += 10 * SECOND) {
        overtime_end_wait(&overtime, now);
        overtime_begin_wait(&overtime, now);
        overtime_end_wait(&overtime, now + 1000);
    }
    overtime_begin_wait(&overtime, DEADLINE + 1000 * SECOND);
    overtime_end_wait(&overtime, DEADLINE + 2000 * SECOND);
    assert_false(overtime_is_up(&overtime));
}

TEST(a_flood_counts_only_after_the_deadline)
{
    struct overtime overtime = overtime_from(START, 30000, false);
    assert_false(overtime_spend_bytes(&overtime, DEADLINE, 1 << 30));
    assert_false(overtime_spend_bytes(&overtime, DEADLINE + 1, 16 << 20));
    assert_true(overtime_spend_bytes(&overtime, DEADLINE + 1, 1));
}
