/* What the operator has asked for. It does not change once the server is listening. */
#ifndef MAYFLY_SERVE_CONFIG_H
#define MAYFLY_SERVE_CONFIG_H

#include "flags.h"
#include "mayfly.h"
#include "policy.h"
#include "tiers.h"

/* What no request can exceed. For the durations, 0 is no ceiling. */
struct ceilings {
    uint32_t cpus, pids, ports;
    uint64_t memory_bytes, disk_bytes, output_bytes;
    uint64_t timeout_ms, cpu_time_ms, ttl_ms;
    struct strings allow;
    struct policy network; /* those rules, parsed */
    struct offer offer;
};

struct config {
    const char *socket, *listen, *token_file;
    enum mayfly_accel accel;

    uint32_t max_sandboxes, max_connections, queue, pool;
    uint64_t max_memory_in_use; /* 0 is no cap */
    uint64_t queue_timeout_ms, client_timeout_ms, drain_timeout_ms, ttl_ms, exec_buffer_bytes;
    struct ceilings ceilings;
};

extern struct config config;

/* Returns -1 to go on, or an exit status after printing the help or an error. */
int config_read(char **argv);

#endif
