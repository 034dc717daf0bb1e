/* Counts the time and the bytes that a guest takes after its deadline. */
#include "overtime.h"

#define SECOND_US INT64_C(1000000)

#define GRACE_US          (5 * SECOND_US)
#define EMULATED_GRACE_US (15 * SECOND_US)

/* More than the guest's pipes and every buffer on the way can hold. */
#define GRACE_BYTES (16 << 20)

/* We ask to be woken this often. Any longer wait was the caller's lateness, and is not charged. */
#define LONGEST_WAIT_US SECOND_US

struct overtime overtime_from(int64_t now_us, uint64_t timeout_ms, bool emulated)
{
    return (struct overtime){
        .deadline_us = timeout_ms ? now_us + (int64_t)timeout_ms * 1000 : NO_DEADLINE,
        .waiting_left_us = emulated ? EMULATED_GRACE_US : GRACE_US,
        .bytes_left = GRACE_BYTES,
    };
}

int64_t overtime_begin_wait(struct overtime *overtime, int64_t now_us)
{
    if (overtime->deadline_us == NO_DEADLINE)
        return NO_DEADLINE;
    overtime->waiting_since_us = now_us > overtime->deadline_us ? now_us : overtime->deadline_us;
    return overtime->waiting_since_us + LONGEST_WAIT_US;
}

void overtime_end_wait(struct overtime *overtime, int64_t now_us)
{
    int64_t waited = now_us - overtime->waiting_since_us;
    if (overtime->waiting_since_us && waited > 0)
        overtime->waiting_left_us -= waited < LONGEST_WAIT_US ? waited : LONGEST_WAIT_US;
    overtime->waiting_since_us = 0;
}

bool overtime_spend_bytes(struct overtime *overtime, int64_t now_us, size_t size)
{
    if (now_us > overtime->deadline_us)
        overtime->bytes_left -= (int64_t)size;
    return overtime->bytes_left < 0;
}

bool overtime_is_up(const struct overtime *overtime)
{
    return overtime->waiting_left_us <= 0;
}
