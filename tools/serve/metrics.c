/* Keeps the counters, and writes them out with the gauges. */
#include "metrics.h"

#include <inttypes.h>

#include "admission.h"
#include "audit.h"
#include "jobs.h"
#include "pool.h"
#include "result_json.h"
#include "values.h"

#define STATUS_COUNT 600

static const int64_t bounds_ms[] = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000, 600000};

static _Atomic uint64_t responses[STATUS_COUNT], starts[ORIGIN_COUNT], tier_starts[TIER_LIMIT],
    endings[ENDING_COUNT], jobs[MAYFLY_ERROR + 1], durations[LENGTH(bounds_ms) + 1], total_ms;

void metrics_count_response(unsigned status)
{
    responses[status % STATUS_COUNT]++;
}

void metrics_count_start(enum origin origin, enum mayfly_tier tier)
{
    starts[origin]++;
    tier_starts[tier]++;
}

void metrics_count_ending(enum ending ending)
{
    endings[ending]++;
}

void metrics_count_job(enum mayfly_status status, int64_t duration_ms)
{
    size_t bucket = 0;
    while (bucket < LENGTH(bounds_ms) && duration_ms > bounds_ms[bucket])
        bucket++;
    durations[bucket]++;
    total_ms += duration_ms;
    jobs[status]++;
}

static void introduce(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP mayfly_%s %s\n# TYPE mayfly_%s %s\n", name, help, name, type);
}

static void put_one(FILE *out, const char *name, const char *type, uint64_t value, const char *help)
{
    introduce(out, name, type, help);
    fprintf(out, "mayfly_%s %" PRIu64 "\n", name, value);
}

static void put_gauges(FILE *out)
{
    struct occupancy now = admission_occupancy();
    put_one(out, "sandboxes", "gauge", now.sandboxes, "Live or starting, with those of jobs.");
    put_one(out, "sandboxes_max", "gauge", config.max_sandboxes, "The cap on those.");
    put_one(out, "pooled_sandboxes", "gauge", pool_count(), "Clones that are ready.");
    put_one(out, "queued_requests", "gauge", now.waiting, "Waiting for room.");
    put_one(out, "memory_in_use_bytes", "gauge", now.memory_bytes,
            "By sandboxes and their output.");
    put_one(out, "memory_in_use_max_bytes", "gauge", config.max_memory_in_use, "The cap, or 0.");
    put_one(out, "running_jobs", "gauge", jobs_running(), "Commands of every kind.");
}

static void put_counters(FILE *out)
{
    static const char *const origins[] = {
        [FROM_POOL] = "pool", [ON_DEMAND] = "demand", [BY_FORK] = "fork"};
    static const char *const reasons[] = {[DELETED] = "deleted",
                                          [FINISHED] = "finished",
                                          [EXPIRED] = "expired",
                                          [DIED] = "died",
                                          [SHUT_DOWN] = "shutdown"};
    introduce(out, "sandbox_starts_total", "counter", "By where the sandbox came from.");
    for (int i = 0; i < ORIGIN_COUNT; i++)
        fprintf(out, "mayfly_sandbox_starts_total{source=\"%s\"} %" PRIu64 "\n", origins[i],
                starts[i]);
    introduce(out, "tier_starts_total", "counter", "The same, by tier.");
    for (int i = MAYFLY_TIER_MICROVM; i < TIER_LIMIT; i++)
        fprintf(out, "mayfly_tier_starts_total{tier=\"%s\"} %" PRIu64 "\n", tier_name(i),
                tier_starts[i]);
    introduce(out, "sandbox_ends_total", "counter", "By why.");
    for (int i = STILL_LIVE + 1; i < ENDING_COUNT; i++)
        fprintf(out, "mayfly_sandbox_ends_total{reason=\"%s\"} %" PRIu64 "\n", reasons[i],
                endings[i]);
    introduce(out, "jobs_total", "counter", "By the status in the result.");
    for (int i = 0; i <= MAYFLY_ERROR; i++)
        fprintf(out, "mayfly_jobs_total{status=\"%s\"} %" PRIu64 "\n", status_name(i), jobs[i]);
    introduce(out, "http_responses_total", "counter", "By status code.");
    for (int i = 0; i < STATUS_COUNT; i++) {
        if (responses[i])
            fprintf(out, "mayfly_http_responses_total{code=\"%d\"} %" PRIu64 "\n", i, responses[i]);
    }
    put_one(out, "audit_lines_lost_total", "counter", audit_lines_lost(), "Never written.");
}

static void put_durations(FILE *out)
{
    introduce(out, "job_seconds", "histogram",
              "From a command's start to its result, on the host.");
    uint64_t count = 0;
    for (size_t i = 0; i < LENGTH(bounds_ms); i++)
        fprintf(out, "mayfly_job_seconds_bucket{le=\"%g\"} %" PRIu64 "\n",
                (double)bounds_ms[i] / 1000, count += durations[i]);
    count += durations[LENGTH(bounds_ms)];
    fprintf(out, "mayfly_job_seconds_bucket{le=\"+Inf\"} %" PRIu64 "\n", count);
    fprintf(out, "mayfly_job_seconds_sum %.3f\n", (double)total_ms / 1000);
    fprintf(out, "mayfly_job_seconds_count %" PRIu64 "\n", count);
}

char *metrics_text(void)
{
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    put_gauges(out);
    put_counters(out);
    put_durations(out);
    fclose(out);
    return must(text);
}
