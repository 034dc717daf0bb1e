/* The entry point of every unit test program. An argument picks tests by a pattern such as "a_*".
 */
#include "unit.h"

#include <assert.h>
#include <signal.h>

static struct CMUnitTest tests[64];
static size_t test_count;
static unsigned short random_state[3];

static int reseed(void **state)
{
    (void)state;
    memset(random_state, 1, sizeof(random_state));
    return 0;
}

void add_test(const char *name, CMUnitTestFunction function)
{
    assert(test_count < COUNT(tests));
    tests[test_count++] = (struct CMUnitTest){name, function, reseed, NULL, NULL};
}

const char *part_or_whole(const char *text, const char *part)
{
    return !text ? "(null)" : strstr(text, part) ? part : text;
}

uint64_t random_u64(void)
{
    uint64_t high = (uint32_t)jrand48(random_state);
    return high << 32 | (uint32_t)jrand48(random_state);
}

uint32_t random_below(uint32_t limit)
{
    return (uint32_t)(erand48(random_state) * limit);
}

void random_fill(void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)data)[i] = random_below(256);
}

int main(int argc, char **argv)
{
    /* As the monitor does. */
    signal(SIGPIPE, SIG_IGN);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests(argv[0], tests, test_count, NULL, NULL);
}
