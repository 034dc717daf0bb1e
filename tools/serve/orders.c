/* The fields mirror `mayfly run`'s flags. None is a path on the host, nor reads its environment. */
#include "orders.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "reach.h"

#define DEFAULT_MEMORY MIB(512)
#define DEFAULT_PIDS   1024
#define LONGEST_NAME   100
#define NO_LIMIT       UINT64_MAX

#define SANDBOX(field) offsetof(struct sandbox_order, field)
#define COMMAND(field) offsetof(struct command_order, field)

/* clang-format off */
const struct field machine_fields[] = {
    {"image",      TEXT,   SANDBOX(options.image),        NULL},
    {"snapshot",   TEXT,   SANDBOX(options.snapshot),     NULL},
    {"cpus",       SCALAR, SANDBOX(options.cpus),         take_positive},
    {"memory",     SCALAR, SANDBOX(options.memory_bytes), take_memory},
    {"disk",       SCALAR, SANDBOX(options.disk_bytes),   take_size},
    {"allow",      LIST,   SANDBOX(allow),                NULL},
    {"cold",       SCALAR, SANDBOX(options.cold),         take_switch},
    {"tier",       SCALAR, SANDBOX(options.tier),         take_tier},
    {"risk",       SCALAR, SANDBOX(options.risk),         take_risk},
    {0},
};
const struct field name_fields[] = {{"name", TEXT, SANDBOX(name), NULL}, {0}};
const struct field ttl_fields[] = {{"ttl", SCALAR, SANDBOX(ttl_ms), take_duration}, {0}};

const struct field limit_fields[] = {
    {"timeout",    SCALAR,               COMMAND(command.timeout_ms),       take_duration},
    {"cpu_time",   SCALAR,               COMMAND(command.cpu_time_ms),      take_duration},
    {"pids",       SCALAR,               COMMAND(command.pids),             take_pids},
    {"ulimits",    SETTINGS,             COMMAND(ulimit_settings),          NULL},
    {"max_output", SCALAR,               COMMAND(command.max_output_bytes), take_size},
    {"env",        SETTINGS | OR_BASE64, COMMAND(env),                      NULL},
    {"workdir",    TEXT | OR_BASE64,     COMMAND(command.directory),        NULL},
    {"user",       TEXT,                 COMMAND(command.user),             NULL},
    {0},
};
const struct field program_fields[] = {
    {"cmd",        LIST | OR_BASE64,     COMMAND(argv),                     NULL},
    {"stdin",      BYTES | OR_BASE64,    COMMAND(input),                    NULL},
    {"tty",        SCALAR,               COMMAND(command.terminal),         take_switch},
    {0},
};
const struct field terminal_size_fields[] = {
    {"rows",       SCALAR,               COMMAND(command.rows),             take_short},
    {"columns",    SCALAR,               COMMAND(command.columns),          take_short},
    {0},
};
const struct field session_fields[] = {
    {"code",       TEXT,                 COMMAND(command.code),             NULL},
    {"session",    TEXT,                 COMMAND(command.session),          NULL},
    {0},
};
const struct field delivery_fields[] = {
    {"stream",     SCALAR,               COMMAND(stream),                   take_switch},
    {"detach",     SCALAR,               COMMAND(detach),                   take_switch},
    {0},
};
const struct field language_fields[] = {{"language", TEXT, COMMAND(language), NULL}, {0}};
const struct field open_stdin_fields[] = {{"open_stdin", SCALAR, COMMAND(command.open_stdin), take_switch}, {0}};
/* clang-format on */

/* --- Ceilings. A default is lowered to fit. What was asked for is refused, never lowered. --- */

static uint64_t least(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static bool under(uint64_t value, uint64_t ceiling, const char *field, const char *unit,
                  struct problem *problem)
{
    return value <= ceiling ||
           refuse(problem, OVER_CEILING, field, "%s is over this server's ceiling of %" PRIu64 "%s",
                  field, ceiling, unit);
}

/* For a limit and a ceiling for which 0 means none. */
static bool settle_limit(uint64_t *limit, uint64_t usual, uint64_t ceiling, const char *field,
                         const char *unit, struct problem *problem)
{
    if (*limit == UNSET)
        *limit = usual && ceiling ? least(usual, ceiling) : usual ? usual : ceiling;
    return !ceiling || under(*limit ? *limit : NO_LIMIT, ceiling, field, unit, problem);
}

bool ttl_settle(uint64_t *ttl_ms, uint64_t age_ms, struct problem *problem)
{
    uint64_t ceiling = config.ceilings.ttl_ms;
    if (ceiling)
        ceiling = age_ms < ceiling ? ceiling - age_ms : 1;
    return settle_limit(ttl_ms, config.ttl_ms, ceiling, "ttl", " ms from now", problem);
}

static bool shape_fits(uint32_t cpus, uint64_t memory, uint64_t disk, struct problem *problem)
{
    const struct ceilings *ceilings = &config.ceilings;
    return under(cpus, ceilings->cpus, "cpus", "", problem) &&
           under(memory, ceilings->memory_bytes, "memory", " bytes", problem) &&
           under(disk, ceilings->disk_bytes, "disk", " bytes", problem);
}

bool snapshot_fits(const struct mayfly_footprint *footprint, struct problem *problem)
{
    struct problem part;
    return shape_fits(footprint->cpus, footprint->memory_bytes, footprint->disk_bytes, &part) ||
           refuse(problem, OVER_CEILING, "snapshot", "the snapshot's %s", part.message);
}

/* --- Sandboxes --- */

static bool settle_network(struct strings *allow, struct scratch **scratch, struct problem *problem)
{
    if (allow->count > MAX_RULES)
        return refuse(problem, TOO_LARGE, "allow", "allow can have %d rules", MAX_RULES);
    for (size_t i = 0; i < allow->count; i++) {
        struct rule rule;
        const char *text = allow->items[i], *fault = rule_parse(text, &rule);
        if (fault)
            return refuse(problem, INVALID_REQUEST, "allow", "cannot allow \"%.300s\": %s", text,
                          fault);
        bool was_address = rule.kind == RULE_ADDRESS;
        if (!reach_confine(&config.ceilings.network, &rule))
            return refuse(problem, OVER_CEILING, "allow",
                          "cannot allow \"%.300s\": it is not within this server's --allow rules",
                          text);
        if (was_address && rule.kind == RULE_RANGE) {
            char *narrowed = scratch_take(scratch, RANGE_TEXT_SIZE);
            reach_format_range(&rule, narrowed);
            allow->items[i] = narrowed;
        }
    }
    return true;
}

bool name_is_sound(const char *name, const char *field, struct problem *problem)
{
    size_t length = name ? strlen(name) : 0;
    if (!name || (length > 0 && length <= LONGEST_NAME && !strchr("._-:", name[0]) &&
                  length == strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                         "0123456789._-:")))
        return true;
    return refuse(problem, INVALID_REQUEST, field,
                  "%s must be a name, never a path: up to %d letters, digits and \"._-:\", "
                  "starting with a letter or digit",
                  field, LONGEST_NAME);
}

static bool settle_shape(struct mayfly_options *options, struct problem *problem)
{
    if (options->snapshot) {
        bool bare = !options->image && !options->cpus && !options->memory_bytes &&
                    !options->disk_bytes && !options->cold;
        return bare || refuse(problem, INVALID_REQUEST, "snapshot",
                              "a snapshot has its own image, cpus, memory and disk, and cannot "
                              "start cold");
    }
    if (!options->image && options->tier != MAYFLY_TIER_WASM)
        options->image = "default";
    if (!options->cpus)
        options->cpus = 1;
    if (!options->memory_bytes)
        options->memory_bytes = least(DEFAULT_MEMORY, config.ceilings.memory_bytes);
    if (options->memory_bytes < MIB(64))
        return refuse(problem, INVALID_REQUEST, "memory", "memory must be at least 64M");
    if (options->disk_bytes && options->disk_bytes < MIB(16))
        return refuse(problem, INVALID_REQUEST, "disk", "disk must be at least 16M, or 0");
    return shape_fits(options->cpus, options->memory_bytes, options->disk_bytes, problem);
}

bool sandbox_order_settle(struct sandbox_order *order, struct scratch **scratch,
                          struct problem *problem)
{
    order->options.allow = order->allow.items;
    return tier_settle(&order->options, problem) && name_is_sound(order->name, "name", problem) &&
           name_is_sound(order->options.image, "image", problem) &&
           name_is_sound(order->options.snapshot, "snapshot", problem) &&
           settle_shape(&order->options, problem) &&
           settle_network(&order->allow, scratch, problem) &&
           ttl_settle(&order->ttl_ms, 0, problem);
}

/* --- Commands --- */

struct command_order command_order_for(enum mayfly_language language)
{
    return (struct command_order){.command = {.size = sizeof(struct mayfly_command),
                                              .language = language,
                                              .timeout_ms = UNSET,
                                              .cpu_time_ms = UNSET,
                                              .max_output_bytes = UNSET}};
}

/* Only a result that the server must hold whole has a ceiling on its size. */
static bool settle_limits(struct command_order *order, struct problem *problem)
{
    const struct ceilings *ceilings = &config.ceilings;
    struct mayfly_command *command = &order->command;
    bool held = !order->stream && !order->detach;
    bool interactive = command->terminal && command->open_stdin;
    order->has_usual_pids = !command->pids;
    if (order->has_usual_pids)
        command->pids = least(DEFAULT_PIDS, ceilings->pids);
    return under(command->pids, ceilings->pids, "pids", "", problem) &&
           settle_limit(&command->timeout_ms, interactive ? 0 : DEFAULT_TIMEOUT_MS,
                        ceilings->timeout_ms, "timeout", " ms", problem) &&
           settle_limit(&command->cpu_time_ms, 0, ceilings->cpu_time_ms, "cpu_time", " ms",
                        problem) &&
           settle_limit(&command->max_output_bytes, held ? DEFAULT_JSON_OUTPUT : 0,
                        held ? ceilings->output_bytes : 0, "max_output", " bytes", problem);
}

static bool settle_ulimits(struct command_order *order, struct problem *problem)
{
    for (size_t i = 0; i < order->ulimit_settings.count; i++) {
        const char *expected = take_ulimit(order->ulimit_settings.items[i], &order->ulimits);
        if (expected)
            return refuse(problem, INVALID_REQUEST, "ulimits", "each of ulimits must be %s",
                          expected);
    }
    order->command.ulimits = order->ulimits.each;
    order->command.ulimit_count = order->ulimits.count;
    return true;
}

bool command_order_settle(struct command_order *order, struct problem *problem)
{
    struct mayfly_command *command = &order->command;
    command->argv = order->argv.items;
    command->env = order->env.items;
    command->input = order->input.data;
    command->input_size = order->input.size;

    if (command->language == MAYFLY_PROGRAM && order->argv.count == 0)
        return refuse(problem, INVALID_REQUEST, "cmd",
                      "cmd is needed: a program and its arguments, such as [\"echo\", \"hello\"]");
    if (command->language != MAYFLY_PROGRAM && !field_required(command->code, "code", problem))
        return false;
    if (order->language && strcasecmp(order->language, "python") != 0)
        return refuse(problem, INVALID_REQUEST, "language", "language must be python");
    if (order->stream && order->detach)
        return refuse(problem, INVALID_REQUEST, "detach", "give stream or detach, and not both");
    if (command->open_stdin && !order->stream && !order->detach)
        return refuse(problem, INVALID_REQUEST, "open_stdin", "open_stdin needs stream or detach");
    return settle_ulimits(order, problem) && settle_limits(order, problem);
}
