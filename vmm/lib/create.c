/* Checks a caller's options, and hands them to a tier. */
#include <inttypes.h>

#include "sized.h"
#include "tier.h"

#define MIB(count) ((uint64_t)(count) << 20)

#define DEFAULT_MEMORY MIB(512)
#define LEAST_MEMORY   MIB(64)
#define LEAST_DISK     MIB(16)
#define MOST_DISK      MIB(1 << 20)

static uint64_t whole_mibs(uint64_t bytes)
{
    return (bytes + MIB(1) - 1) / MIB(1) * MIB(1);
}

static int choose_shape(const struct mayfly_options *options, struct shape *shape)
{
    uint64_t memory = options->memory_bytes ? options->memory_bytes : DEFAULT_MEMORY;
    if (memory < LEAST_MEMORY)
        return fail(EINVAL, "that is too little memory: a sandbox needs at least 64 MiB");
    if (memory > MONITOR_MAX_MEMORY)
        return fail(EINVAL, "that is too much memory: a sandbox can have %" PRIu64 " GiB",
                    MONITOR_MAX_MEMORY >> 30);
    if (options->cpus > MONITOR_MAX_CPUS)
        return fail(EINVAL, "a sandbox can have 1 to %u CPUs", MONITOR_MAX_CPUS);
    if (options->disk_bytes &&
        (options->disk_bytes < LEAST_DISK || options->disk_bytes > MOST_DISK))
        return fail(EINVAL, "a scratch disk can be from 16 MiB to 1 TiB");
    shape->cpus = options->cpus ? options->cpus : 1;
    shape->memory_bytes = whole_mibs(memory);
    shape->disk_bytes = whole_mibs(options->disk_bytes);
    return 0;
}

static int check_snapshot(const struct mayfly_options *options, const struct tier *tier)
{
    if (!options->snapshot)
        return 0;
    if (options->image || options->cpus || options->memory_bytes || options->disk_bytes ||
        options->cold)
        return fail(EINVAL, "a snapshot has its own image, CPUs, memory and disk, and cannot "
                            "start cold");
    return tier_require_microvm(tier, "start from a snapshot");
}

static int create(struct mayfly_options *options, mayfly_sandbox **sandbox)
{
    struct shape shape = {0};
    const struct tier *tier;
    int error;
    if ((error = choose_shape(options, &shape)) || (error = network_check_rules(options->allow)) ||
        (error = tier_choose(options, &tier)) || (error = check_snapshot(options, tier)))
        return error;
    return tier->start(options, &shape, sandbox);
}

int mayfly_create(const struct mayfly_options *given, mayfly_sandbox **sandbox)
{
    struct mayfly_options options;
    *sandbox = NULL;
    int error = read_sized(&options, sizeof(options), given, "mayfly_options");
    if (!error && (error = create(&options, sandbox))) {
        mayfly_destroy(*sandbox);
        *sandbox = NULL;
    }
    return error;
}
