/* Arguments, variables and paths may be any bytes, so they always go in base64. */
#include "bodies.h"

#include <inttypes.h>
#include <string.h>

#include "result_json.h"
#include "values.h"

void set_text(json_t *body, const char *key, const char *text)
{
    if (text)
        json_object_set_new(body, key, json_text(text));
}

void set_duration(json_t *body, const char *key, uint64_t milliseconds)
{
    if (milliseconds != UNSET)
        json_object_set_new(body, key, json_sprintf("%" PRIu64 "ms", milliseconds));
}

static void set_unless(json_t *body, const char *key, uint64_t number, uint64_t unset)
{
    if (number != unset)
        json_object_set_new(body, key, json_integer((json_int_t)number));
}

json_t *sandbox_body(const struct sandbox_settings *settings)
{
    const struct mayfly_options *options = &settings->options;
    json_t *allow = json_array();
    for (size_t i = 0; i < settings->allowed.count; i++)
        json_array_append_new(allow, json_text(settings->allowed.items[i]));
    json_t *body = json_pack("{s:o, s:b}", "allow", allow, "cold", options->cold);
    set_text(body, "image", options->image);
    set_text(body, "snapshot", options->snapshot);
    set_text(body, "tier", tier_name(options->tier));
    set_text(body, "risk", risk_name(options->risk));
    set_unless(body, "cpus", options->cpus, 0);
    set_unless(body, "memory", options->memory_bytes, 0);
    set_unless(body, "disk", options->disk_bytes, 0);
    return body;
}

static json_t *each_in_base64(const char *const *texts)
{
    json_t *list = json_array();
    for (; texts && *texts; texts++)
        json_array_append_new(list, json_base64(*texts, strlen(*texts)));
    return list;
}

/* An unlimited one comes out as -1. */
static json_t *ulimits_to_json(const struct ulimits *ulimits)
{
    json_t *list = json_array();
    for (const struct mayfly_ulimit *each = ulimits->each; each < ulimits->each + ulimits->count;
         each++)
        json_array_append_new(list,
                              json_sprintf("%s=%" PRId64 ":%" PRId64, ulimit_name(each->resource),
                                           (int64_t)each->soft, (int64_t)each->hard));
    return list;
}

json_t *command_body(const struct command_settings *settings, char **argv)
{
    const struct mayfly_command *command = &settings->command;
    json_t *body =
        json_pack("{s:o, s:o, s:o, s:b}", "cmd_base64", each_in_base64((const char *const *)argv),
                  "env_base64", each_in_base64(settings->env.items), "ulimits",
                  ulimits_to_json(&settings->ulimits), "tty", command->terminal);
    if (command->directory)
        json_object_set_new(body, "workdir_base64",
                            json_base64(command->directory, strlen(command->directory)));
    set_text(body, "user", command->user);
    set_duration(body, "timeout", command->timeout_ms);
    set_duration(body, "cpu_time", command->cpu_time_ms ? command->cpu_time_ms : UNSET);
    set_unless(body, "pids", command->pids, 0);
    set_unless(body, "max_output", command->max_output_bytes, UNSET);
    set_unless(body, "rows", command->rows, 0);
    set_unless(body, "columns", command->columns, 0);
    return body;
}
