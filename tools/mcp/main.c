/* `mayfly mcp`: sandboxes as a model's tools, over stdio. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"
#include "module.h"
#include "protocol.h"
#include "rpc.h"
#include "say.h"
#include "values.h"

#define LEAST_OUTPUT 64
#define MOST_OUTPUT  (16u << 20)
#define MOST_FLAGS   16

static const char *take_output(const char *value, void *field)
{
    const uint64_t *bytes = field;
    return parse_size(value, field) || *bytes < LEAST_OUTPUT || *bytes > MOST_OUTPUT
               ? "a size from 64 to 16M"
               : NULL;
}

/* clang-format off */
static const struct flag own_flags[] = {
    {0, "accel",         "KIND",     take_accel,    offsetof(struct limits, sandbox.options.accel),      "auto, kvm or emulated ($MAYFLY_ACCEL, or kvm)"},
    {0, "timeout",       "DURATION", take_duration, offsetof(struct limits, command.command.timeout_ms), "Wall time of each call; 0 is no limit (30s)"},
    {0, "max-output",    "SIZE",     take_output,   offsetof(struct limits, output_bytes),               "What the model sees of each stream or file (16K)"},
    {0, "max-sandboxes", "N",        take_positive, offsetof(struct limits, sandboxes),                  "The first one and its forks (8)"},
    {0},
};
/* clang-format on */

/* Those of `mayfly run`'s flags whose names are in `names`, between spaces. */
static const struct flag *borrow(struct flag chosen[MOST_FLAGS], const struct flag *table,
                                 const char *names)
{
    for (struct flag *next = chosen; table->name; table++) {
        char word[32];
        snprintf(word, sizeof(word), " %s ", table->name);
        if (strstr(names, word))
            *next++ = *table;
    }
    return chosen;
}

/* Returns -1 to go on, or an exit status. */
static int read_flags(char **argv, struct limits *limits)
{
    *limits = (struct limits){SANDBOX_DEFAULTS, COMMAND_DEFAULTS, 16 << 10, 8};
    struct flag for_sandbox[MOST_FLAGS] = {0}, for_command[MOST_FLAGS] = {0};
    struct flag_group groups[] = {
        {borrow(for_sandbox, sandbox_flags, " image snapshot cpus memory disk allow tier risk "),
         &limits->sandbox},
        {borrow(for_command, command_flags, " cpu-time pids ulimit env workdir "),
         &limits->command},
        {own_flags, limits},
        {0}};
    int status = flags_parse(&argv, "usage: mayfly mcp [OPTIONS]", groups);
    if (status < 0 && *argv)
        return say("mcp takes only flags, not \"%.100s\"", *argv);
    if (status < 0 && is_for_modules(&limits->sandbox.options))
        return say(
            "the wasm tier has no shell and no Python for a model to use; try --tier gvisor");
    command_settle(&limits->command, NULL);
    limits->command.command.open_stdin = false;
    limits->sandbox.options.allow = limits->sandbox.allowed.items;
    return status;
}

int main(int argc, char **argv)
{
    static struct limits limits;
    int status = read_flags(argv + (argc > 0), &limits);
    if (status >= 0)
        return status;
    signal(SIGPIPE, SIG_IGN);
    int cause = calls_start(&limits);
    if (cause)
        return say("cannot start a thread: %s", strerror(cause));

    for (json_t *message; (message = rpc_receive()); json_decref(message))
        protocol_handle(message, &limits);

    /* The end of stdin is how a client says stop. No sandbox outlives this process. */
    _exit(0);
}
