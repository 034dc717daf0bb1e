/* The server's flags, their defaults, and what this host can bear. */
#include "config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "say.h"
#include "settings.h"
#include "util.h"
#include "values.h"

#define GO_ON   (-1)
#define HOUR_MS UINT64_C(3600000)

#define USUAL_MAX_SANDBOXES 4096u
#define MOST_CONNECTIONS    16384u

/* A sandbox holds 5, 1 for a disk and 3 for a network. A running command holds 3 more. */
#define DESCRIPTORS_PER_SANDBOX 12u
#define DESCRIPTORS_SPARE       64u

struct config config = {
    .queue = 256,
    .pool = 4,
    .max_memory_in_use = UNSET,
    .queue_timeout_ms = 30000,
    .client_timeout_ms = 60000,
    .drain_timeout_ms = 30000,
    .ttl_ms = HOUR_MS,
    .exec_buffer_bytes = MIB(4),
    .ceilings = {.cpus = 8,
                 .pids = UINT32_MAX,
                 .ports = 8,
                 .memory_bytes = MIB(8 << 10),
                 .disk_bytes = MIB(16 << 10),
                 .output_bytes = MIB(64),
                 .ttl_ms = 24 * HOUR_MS},
};

static const char *take_offer(const char *value, void *field)
{
    enum mayfly_tier tier;
    const char *expected = parse_tier(value, &tier);
    if (!expected)
        offer_add(field, tier);
    return expected;
}

static const char *take_some_bytes(const char *value, void *field)
{
    return parse_size(value, field) || !*(uint64_t *)field ? "a size above 0, such as 4M" : NULL;
}

#define AT(field) offsetof(struct config, field)

/* clang-format off */
static const struct flag flags[] = {
    {0, "socket",            "PATH",        take_string,     AT(socket),                "The Unix socket ($MAYFLY_SOCKET, or serve.sock in the runtime directory)"},
    {0, "listen",            "[HOST:]PORT", take_string,     AT(listen),                "Listen on TCP too, by default on 127.0.0.1. It needs a token"},
    {0, "token-file",        "PATH",        take_string,     AT(token_file),            "The bearer token for TCP ($MAYFLY_TOKEN)"},
    {0, "accel",             "KIND",        take_accel,      AT(accel),                 "kvm or emulated ($MAYFLY_ACCEL, or kvm)"},
    {0, "pool",              "N",           take_count,      AT(pool),                  "Ready clones of each shape in use (4)"},
    {0, "ttl",               "DURATION",    take_duration,   AT(ttl_ms),                "A sandbox's life, unless it asks for another (1h)"},
    {0, "exec-buffer",       "SIZE",        take_some_bytes, AT(exec_buffer_bytes),     "Output kept for a client that reattaches (4M)"},
    {0, "client-timeout",    "DURATION",    take_duration,   AT(client_timeout_ms),     "Hang up on a client that is silent this long; 0 is never (60s)"},
    {0, "drain-timeout",     "DURATION",    take_duration,   AT(drain_timeout_ms),      "How long jobs may run on after SIGTERM (30s)"},
    {0, "max-sandboxes",     "N",           take_positive,       AT(max_sandboxes),         "At once (4096, or what `ulimit -Hn` has room for)"},
    {0, "max-memory-in-use", "SIZE",        take_size,       AT(max_memory_in_use),     "Start no sandbox while they use this much (3/4 of the host's)"},
    {0, "queue",             "N",           take_count,      AT(queue),                 "Requests that may wait for room (256)"},
    {0, "queue-timeout",     "DURATION",    take_duration,   AT(queue_timeout_ms),      "How long each may (30s)"},
    {0, "tier",              "KIND",        take_offer,      AT(ceilings.offer),        "One that requests may use; the first is their default ($MAYFLY_TIER, or microvm)"},
    {0, "allow",             "RULE",        take_strings,    AT(ceilings.allow),        "What requests may allow (nothing)"},
    {0, "max-cpus",          "N",           take_positive,       AT(ceilings.cpus),         "For one sandbox (8)"},
    {0, "max-memory",        "SIZE",        take_memory,     AT(ceilings.memory_bytes), "For one sandbox (8G)"},
    {0, "max-disk",          "SIZE",        take_size,       AT(ceilings.disk_bytes),   "For one sandbox; 0 is no scratch disks (16G)"},
    {0, "max-ports",         "N",           take_count,      AT(ceilings.ports),        "Published by one sandbox (8)"},
    {0, "max-ttl",           "DURATION",    take_duration,   AT(ceilings.ttl_ms),       "A sandbox's whole life; 0 is no ceiling (24h)"},
    {0, "max-timeout",       "DURATION",    take_duration,   AT(ceilings.timeout_ms),   "For one command (no ceiling)"},
    {0, "max-cpu-time",      "DURATION",    take_duration,   AT(ceilings.cpu_time_ms),  "For one command (no ceiling)"},
    {0, "max-pids",          "N",           take_pids,       AT(ceilings.pids),         "For one command (no ceiling)"},
    {0, "max-output",        "SIZE",        take_some_bytes, AT(ceilings.output_bytes), "For each stream of a result that is not streamed (64M)"},
    {0},
};
/* clang-format on */

static int parse_network(struct ceilings *ceilings)
{
    struct rule *rules = must(calloc(ceilings->allow.count + 1, sizeof(*rules)));
    ceilings->network = (struct policy){rules, ceilings->allow.count};
    for (size_t i = 0; i < ceilings->allow.count; i++) {
        const char *fault = rule_parse(ceilings->allow.items[i], &rules[i]);
        if (fault)
            return say("--allow \"%.300s\": %s", ceilings->allow.items[i], fault);
    }
    return 0;
}

/* Nobody reads a service's warnings, so `auto` does not fall back. */
static int choose_accel(void)
{
    const char *named = getenv("MAYFLY_ACCEL");
    if (config.accel == MAYFLY_ACCEL_DEFAULT && named && *named &&
        parse_accel(named, &config.accel))
        return say("MAYFLY_ACCEL must be kvm or emulated, not \"%.100s\"", named);
    if (config.accel != MAYFLY_ACCEL_EMULATED)
        config.accel = MAYFLY_ACCEL_KVM;
    return 0;
}

static int choose_tiers(struct offer *offer)
{
    const char *named = getenv("MAYFLY_TIER");
    const char *expected =
        offer->count ? NULL : take_offer(named && *named ? named : "microvm", offer);
    return expected ? say("MAYFLY_TIER must be %s, not \"%.100s\"", expected, named)
                    : tiers_examine();
}

/* The emulated host has a cap of its own, and what its sandboxes use cannot be seen. */
static uint64_t usual_memory_cap(const struct offer *offer)
{
    bool only_emulates = config.accel == MAYFLY_ACCEL_EMULATED && offer->count == 1 &&
                         offer->tiers[0] == MAYFLY_TIER_MICROVM;
    return only_emulates ? 0 : (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 4 * 3;
}

/* A quarter are for connections, so that neither clients nor sandboxes can starve the other. */
static int share_descriptors(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return say("cannot raise the limit on descriptors: %m");

    rlim_t quarter = limit.rlim_max / 4;
    config.max_connections = quarter < MOST_CONNECTIONS ? quarter : MOST_CONNECTIONS;
    rlim_t rest = limit.rlim_max - config.max_connections;
    rlim_t room =
        rest > DESCRIPTORS_SPARE ? (rest - DESCRIPTORS_SPARE) / DESCRIPTORS_PER_SANDBOX : 0;
    if (room == 0 || config.max_sandboxes > room)
        return say("%ju descriptors have room for %ju sandboxes; raise `ulimit -Hn`, or lower "
                   "--max-sandboxes",
                   (uintmax_t)limit.rlim_max, (uintmax_t)room);
    if (!config.max_sandboxes)
        config.max_sandboxes = room < USUAL_MAX_SANDBOXES ? room : USUAL_MAX_SANDBOXES;
    return 0;
}

int config_read(char **argv)
{
    int status = flags_parse(&argv, "usage: mayfly serve [OPTIONS]",
                             (struct flag_group[]){{flags, &config}, {0}});
    if (status != GO_ON)
        return status;
    if (*argv)
        return say("`mayfly serve` takes only flags, and \"%.100s\" is none", *argv);
    /* The library rounds these up to whole MiB. */
    config.ceilings.memory_bytes -= config.ceilings.memory_bytes % MIB(1);
    config.ceilings.disk_bytes -= config.ceilings.disk_bytes % MIB(1);
    if ((status = parse_network(&config.ceilings)) || (status = choose_accel()) ||
        (status = share_descriptors()) || (status = choose_tiers(&config.ceilings.offer)))
        return status;
    if (config.max_memory_in_use == UNSET)
        config.max_memory_in_use = usual_memory_cap(&config.ceilings.offer);
    return GO_ON;
}
