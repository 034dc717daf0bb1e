/* Runs a command to its end, and keeps what it printed. */
#include <stdlib.h>

#include "exec.h"
#include "sized.h"
#include "transcript.h"

#define DEFAULT_MAX_OUTPUT (16u << 20)

/* Nothing was dropped from the queue, so its front is what was allocated. */
static bool hand_over(struct byte_queue *collected, struct mayfly_output *output)
{
    output->size = collected->size;
    queue_append(collected, "", 1);
    output->data = (const char *)collected->memory;
    collected->memory = NULL;
    return !collected->failed;
}

static int make_result(mayfly_exec *exec, struct byte_queue collected[2],
                       struct mayfly_result **out)
{
    struct mayfly_result *result = malloc(sizeof(*result));
    if (!result)
        return fail_errno("cannot keep a result");
    *result = exec_take_result(exec);
    if (!hand_over(&collected[0], &result->out) || !hand_over(&collected[1], &result->err)) {
        mayfly_result_free(result);
        return fail(ENOMEM, "there is no memory for the command's output");
    }
    *out = result;
    return 0;
}

int mayfly_run(mayfly_sandbox *sandbox, const struct mayfly_command *given,
               struct mayfly_result **result)
{
    struct mayfly_command command;
    mayfly_exec *exec;
    *result = NULL;
    int error = read_sized(&command, sizeof(command), given, "mayfly_command");
    if (error)
        return error;
    command.size = sizeof(command);
    command.open_stdin = false;
    if (!command.max_output_bytes)
        command.max_output_bytes = DEFAULT_MAX_OUTPUT;
    if ((error = mayfly_exec_start(sandbox, &command, &exec)))
        return error;

    struct byte_queue collected[2] = {{0}};
    struct mayfly_event event = {0};
    while (mayfly_exec_next(exec, &event, -1) == 1 && event.type != MAYFLY_DONE)
        queue_append(&collected[event.type == MAYFLY_STDERR], event.data, event.size);
    error = make_result(exec, collected, result);
    queue_free(&collected[0]);
    queue_free(&collected[1]);
    mayfly_exec_free(exec);
    return error;
}

void mayfly_result_free(struct mayfly_result *result)
{
    if (!result)
        return;
    free((char *)result->out.data);
    free((char *)result->err.data);
    result_free_parts(result);
    free(result);
}
