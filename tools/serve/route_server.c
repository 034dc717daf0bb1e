/* The routes about the server itself. */
#include "admission.h"
#include "metrics.h"
#include "result_json.h"
#include "routes.h"
#include "values.h"

bool get_health(struct call *call)
{
    return call_takes_nothing(call) && admission_is_open(&call->problem) &&
           answer_json(call, 200, json_pack("{s:s}", "status", "ok"));
}

bool get_metrics(struct call *call)
{
    return call_takes_nothing(call) &&
           answer_text(call, "text/plain; version=0.0.4; charset=utf-8", metrics_text());
}

static json_t *number_or_null(uint64_t number, uint64_t none)
{
    return number == none ? json_null() : json_integer((json_int_t)number);
}

static json_t *describe_ceilings(const struct ceilings *ceilings)
{
    json_t *allow = json_array(), *tiers = json_array();
    for (size_t i = 0; i < ceilings->allow.count; i++)
        json_array_append_new(allow, json_text(ceilings->allow.items[i]));
    for (unsigned i = 0; i < ceilings->offer.count; i++)
        json_array_append_new(tiers, json_string(tier_name(ceilings->offer.tiers[i])));
    /* clang-format off */
    return json_pack("{s:o, s:o, s:I, s:I, s:I, s:I, s:I, s:o, s:o, s:o, s:o}",
                     "tiers",            tiers,
                     "allow",            allow,
                     "cpus",             (json_int_t)ceilings->cpus,
                     "memory_bytes",     (json_int_t)ceilings->memory_bytes,
                     "disk_bytes",       (json_int_t)ceilings->disk_bytes,
                     "ports",            (json_int_t)ceilings->ports,
                     "max_output_bytes", (json_int_t)ceilings->output_bytes,
                     "pids",             number_or_null(ceilings->pids, UINT32_MAX),
                     "timeout_ms",       number_or_null(ceilings->timeout_ms, 0),
                     "cpu_time_ms",      number_or_null(ceilings->cpu_time_ms, 0),
                     "ttl_ms",           number_or_null(ceilings->ttl_ms, 0));
    /* clang-format on */
}

bool get_info(struct call *call)
{
    if (!call_takes_nothing(call))
        return false;
    /* clang-format off */
    return answer_json(call, 200, json_pack("{s:s, s:s, s:I, s:o, s:I, s:o}",
                       "version",                 MAYFLY_VERSION,
                       "isolation",               tier_isolation(config.ceilings.offer.tiers[0]),
                       "max_sandboxes",           (json_int_t)config.max_sandboxes,
                       "max_memory_in_use_bytes", number_or_null(config.max_memory_in_use, 0),
                       "exec_buffer_bytes",       (json_int_t)config.exec_buffer_bytes,
                       "ceilings",                describe_ceilings(&config.ceilings)));
    /* clang-format on */
}
