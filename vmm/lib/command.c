/* Refuses a command that makes no sense here, where the reason can be given plainly. */
#include "command.h"

#include <string.h>
#include <sys/resource.h>

#include "error.h"

#define LONGEST_MS (UINT64_C(100) * 365 * 24 * 3600 * 1000)

static uint64_t within_reason(uint64_t milliseconds)
{
    return milliseconds < LONGEST_MS ? milliseconds : LONGEST_MS;
}

static int check_language(const struct mayfly_command *given)
{
    if (given->language == MAYFLY_PROGRAM) {
        if (!given->argv || !given->argv[0] || given->code)
            return fail(EINVAL, "a program needs `argv`, and takes no `code`");
    } else if (given->language == MAYFLY_SHELL || given->language == MAYFLY_PYTHON) {
        if (!given->code || given->argv)
            return fail(EINVAL, "a shell or an interpreter needs `code`, and takes no `argv`");
        if (given->terminal || given->open_stdin || given->input_size)
            return fail(EINVAL, "a shell or an interpreter has no terminal and no stdin");
    } else {
        return fail(EINVAL, "there is no language number %d", given->language);
    }
    return 0;
}

static int translate_ulimits(const struct mayfly_command *given, struct command *command)
{
    if (given->ulimit_count > MAX_ULIMITS)
        return fail(EINVAL, "a command can have %d ulimits", MAX_ULIMITS);
    command->ulimit_count = given->ulimit_count;
    for (size_t i = 0; i < given->ulimit_count; i++) {
        const struct mayfly_ulimit *limit = &given->ulimits[i];
        if (limit->resource < 0 || limit->resource >= RLIM_NLIMITS)
            return fail(EINVAL, "there is no ulimit number %d", limit->resource);
        if (limit->soft > limit->hard)
            return fail(EINVAL, "a soft ulimit cannot be above its hard one");
        command->ulimits[i].resource = limit->resource;
        command->ulimits[i].soft = limit->soft;
        command->ulimits[i].hard = limit->hard;
    }
    return 0;
}

int command_translate(const struct mayfly_command *given, struct command *command)
{
    int error = check_language(given);
    if (error)
        return error;
    for (const char *const *setting = given->env; setting && *setting; setting++) {
        if (**setting == '=' || !strchr(*setting, '='))
            return fail(EINVAL, "\"%.80s\" is not of the form KEY=VALUE", *setting);
    }

    static const uint32_t languages[] = {
        [MAYFLY_PROGRAM] = LANGUAGE_PROGRAM,
        [MAYFLY_SHELL] = LANGUAGE_SHELL,
        [MAYFLY_PYTHON] = LANGUAGE_PYTHON,
    };
    *command = (struct command){
        .language = languages[given->language],
        .flags = (given->open_stdin || given->input_size ? COMMAND_STDIN : 0) |
                 (given->terminal ? COMMAND_TERMINAL : 0),
        .rows = given->rows,
        .columns = given->columns,
        .timeout_ms = within_reason(given->timeout_ms),
        .cpu_time_ms = within_reason(given->cpu_time_ms),
        .memory_bytes = given->memory_bytes,
        .max_output_bytes = given->max_output_bytes,
        .pids = given->pids ? given->pids : DEFAULT_PIDS,
        .user = given->user,
        .directory = given->directory,
        .session = given->session,
        .code = given->code,
        .argv = given->argv,
        .env = given->env,
    };
    return translate_ulimits(given, command);
}
