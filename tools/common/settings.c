/* Each flag's spelling, meaning and default. The spellings are Docker's where it has one. */
#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "values.h"

/* To the library, 0 means "the default". Typed here, it means none, which is too little. */
const char *take_memory(const char *value, void *field)
{
    const char *expected = parse_size(value, field);
    return expected || *(uint64_t *)field ? expected : "at least 64M";
}

const char *take_positive(const char *value, void *field)
{
    return parse_count(value, field) || !*(uint32_t *)field ? "a whole number from 1" : NULL;
}

const char *take_accel(const char *value, void *field)
{
    return parse_accel(value, field);
}

const char *take_tier(const char *value, void *field)
{
    return parse_tier(value, field);
}

const char *take_risk(const char *value, void *field)
{
    return parse_risk(value, field);
}

static const char *take_publication(const char *value, void *field)
{
    const char *expected = parse_publication(value, &(struct publication){0});
    return expected ? expected : take_strings(value, field);
}

const char *take_pids(const char *value, void *field)
{
    uint32_t *pids = field;
    *pids = 0;
    const char *expected = strcmp(value, "-1") == 0 ? NULL : parse_count(value, pids);
    *pids = *pids ? *pids : UINT32_MAX;
    return expected;
}

/* A name alone passes on this process's value, if it has one. */
static const char *take_env(const char *value, void *field)
{
    char *setting;
    if (!*value || *value == '=')
        return "KEY=VALUE, or KEY";
    if (strchr(value, '='))
        strings_add(field, value);
    else if (getenv(value))
        strings_add(field, asprintf(&setting, "%s=%s", value, getenv(value)) < 0 ? NULL : setting);
    return NULL;
}

/* A later limit on a resource replaces an earlier one, so there is room for all. */
const char *take_ulimit(const char *value, void *field)
{
    struct ulimits *ulimits = field;
    struct mayfly_ulimit ulimit;
    const char *expected = parse_ulimit(value, &ulimit);
    if (expected)
        return expected;
    size_t i = 0;
    while (i < ulimits->count && ulimits->each[i].resource != ulimit.resource)
        i++;
    ulimits->each[i] = ulimit;
    ulimits->count += i == ulimits->count;
    return NULL;
}

#define SANDBOX(field) offsetof(struct sandbox_settings, field)
#define COMMAND(field) offsetof(struct command_settings, field)

/* clang-format off */
const struct flag sandbox_flags[] = {
    {0,   "image",    "NAME", take_string, SANDBOX(options.image),        "The root file system (default)"},
    {0,   "snapshot", "NAME", take_string, SANDBOX(options.snapshot),     "Start from a saved sandbox"},
    {0,   "cpus",     "N",    take_positive,   SANDBOX(options.cpus),         "Processors (1)"},
    {'m', "memory",   "SIZE", take_memory, SANDBOX(options.memory_bytes), "Memory (512M)"},
    {0,   "disk",     "SIZE", take_size,   SANDBOX(options.disk_bytes),   "Keep written files on a scratch disk"},
    {0,   "allow",    "RULE", take_strings, SANDBOX(allowed),             "Allow TCP to a NAME, *.SUFFIX, ADDRESS, CIDR or public, [:PORTS]"},
    {'p', "publish",  "HOST:GUEST", take_publication, SANDBOX(published), "Carry a port of the host's loopback to one of the guest's"},
    {0,   "tier",     "KIND", take_tier,   SANDBOX(options.tier),         "microvm, gvisor, container or wasm ($MAYFLY_TIER, a server's default, or microvm)"},
    {0,   "risk",     "LEVEL", take_risk,  SANDBOX(options.risk),         "low or high: use the cheapest tier that is strong enough"},
    {0,   "cold",     NULL,   take_switch, SANDBOX(options.cold),         "Boot, instead of cloning a template"},
    {0,   "accel",    "KIND", take_accel,  SANDBOX(options.accel),        "auto, kvm or emulated ($MAYFLY_ACCEL, or auto)"},
    {0},
};

const struct flag command_flags[] = {
    {0,   "timeout",     "DURATION",  take_duration, COMMAND(command.timeout_ms),       "Wall time; 0 is no limit (30s, or 0 with -it)"},
    {0,   "cpu-time",    "DURATION",  take_duration, COMMAND(command.cpu_time_ms),      "CPU time of all its processes together"},
    {0,   "pids",        "N",         take_pids,     COMMAND(command.pids),             "Processes and threads; 0 is no limit (1024)"},
    {0,   "pids-limit",  "N",         take_pids,     COMMAND(command.pids),             NULL},
    {0,   "ulimit",      "NAME=N",    take_ulimit,   COMMAND(ulimits),                  "An rlimit, such as nofile=256 or fsize=1M:2M"},
    {0,   "max-output",  "SIZE",      take_size,     COMMAND(command.max_output_bytes), "For each stream; 0 is no limit (0, or 16M with --json)"},
    {'e', "env",         "KEY=VALUE", take_env,      COMMAND(env),                      "Set a variable; KEY alone passes on yours"},
    {'w', "workdir",     "DIR",       take_string,   COMMAND(command.directory),        "The working directory, made if missing"},
    {'u', "user",        "USER",      take_string,   COMMAND(command.user),             "NAME or UID, and perhaps :GROUP"},
    {'i', "interactive", NULL,        take_switch,   COMMAND(interactive),              "Forward stdin even if it is a terminal"},
    {'t', "tty",         NULL,        take_switch,   COMMAND(command.terminal),         "Run the command on a terminal"},
    {0,   "json",        NULL,        take_switch,   COMMAND(json),                     "Print one JSON result instead of the streams"},
    {0},
};
/* clang-format on */

void command_settle(struct command_settings *settings, char **argv)
{
    struct mayfly_command *command = &settings->command;
    command->argv = (const char *const *)argv;
    command->env = settings->env.items;
    command->ulimits = settings->ulimits.each;
    command->ulimit_count = settings->ulimits.count;
    command->open_stdin = settings->interactive || !isatty(STDIN_FILENO);
    if (command->timeout_ms == UNSET)
        command->timeout_ms = settings->interactive && command->terminal ? 0 : DEFAULT_TIMEOUT_MS;
    if (command->max_output_bytes == UNSET)
        command->max_output_bytes = settings->json ? DEFAULT_JSON_OUTPUT : 0;
}
