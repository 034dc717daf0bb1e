/* Requests to the monitor. */
#include "unit.h"
#include "vmm/proto/control.h"

#define MIB (UINT64_C(1) << 20)

static const struct control_request boot = {
    .version = CONTROL_VERSION,
    .type = CONTROL_BOOT,
    .sources = 2,
    .cpus = 1,
    .memory_bytes = 64 * MIB,
};

static struct control_request request;

/* Checks `boot` with one field changed. */
#define VALID_WITH(field, value, fd_count)                                                         \
    (request = boot, request.field = (value),                                                      \
     control_request_valid(&request, sizeof(request), fd_count))

TEST(a_request_has_its_exact_size_version_and_a_known_type)
{
    assert_true(control_request_valid(&boot, sizeof(boot), 2));
    assert_false(control_request_valid(&boot, sizeof(boot) - 1, 2));
    assert_false(VALID_WITH(version, CONTROL_VERSION + 1, 2));
    for (size_t fd_count = 0; fd_count <= CONTROL_MAX_FDS; fd_count++)
        assert_false(VALID_WITH(type, 0, fd_count) || VALID_WITH(type, 100, fd_count));
}

TEST(each_type_has_its_number_of_descriptors)
{
    static const size_t fewest_and_most[][2] = {
        [CONTROL_BOOT] = {2, CONTROL_MAX_FDS},
        [CONTROL_RESTORE] = {2, CONTROL_MAX_FDS},
        [CONTROL_CONNECT] = {1, 1},
        [CONTROL_ACCEPT] = {1, 1},
        [CONTROL_SAVE] = {1, 1},
        [CONTROL_SAVE_CHANGES] = {1, 1},
        [CONTROL_RESUME] = {0, 0},
        [CONTROL_CONSOLE] = {0, 0},
        [CONTROL_COPY_CONSOLE] = {1, 1},
        [CONTROL_LIST_WRITTEN] = {1, 1},
    };
    for (uint32_t type = CONTROL_BOOT; type < COUNT(fewest_and_most); type++) {
        for (size_t count = 0; count <= CONTROL_MAX_FDS + 1; count++)
            assert_int_equal(VALID_WITH(type, type, count), count >= fewest_and_most[type][0] &&
                                                                count <= fewest_and_most[type][1]);
    }
    assert_true(VALID_WITH(sources, 1, 1 + MONITOR_MAX_DISKS));
    assert_false(VALID_WITH(sources, 1, 2 + MONITOR_MAX_DISKS));
    assert_false(VALID_WITH(sources, 0, 1) || VALID_WITH(sources, 3, 3));
}

TEST(a_machines_shape_is_within_limits)
{
    assert_true(VALID_WITH(cpus, MONITOR_MAX_CPUS, 2));
    assert_false(VALID_WITH(cpus, 0, 2) || VALID_WITH(cpus, MONITOR_MAX_CPUS + 1, 2));
    assert_true(VALID_WITH(memory_bytes, MIB, 2));
    assert_true(VALID_WITH(memory_bytes, MONITOR_MAX_MEMORY, 2));
    assert_false(VALID_WITH(memory_bytes, 0, 2) || VALID_WITH(memory_bytes, MIB + 4096, 2));
    assert_false(VALID_WITH(memory_bytes, MONITOR_MAX_MEMORY + MIB, 2));
}

TEST(a_command_line_must_end)
{
    request = boot;
    memset(request.command_line, 'x', sizeof(request.command_line));
    assert_false(control_request_valid(&request, sizeof(request), 2));
}
