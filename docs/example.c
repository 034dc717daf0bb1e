/* Builds up some state in a sandbox, forks it, and carries on in the copy. */
#include <mayfly.h>
#include <stdio.h>

static int python(mayfly_sandbox *sandbox, const char *code)
{
    struct mayfly_command command = {
        .size = sizeof(command), .language = MAYFLY_PYTHON, .code = code, .timeout_ms = 300000};
    struct mayfly_result *result;
    int error = mayfly_run(sandbox, &command, &result);
    if (error)
        return error;
    printf("%s%sexit code %d\n", result->out.data, result->err.data, result->exit_code);
    mayfly_result_free(result);
    return 0;
}

int main(void)
{
    mayfly_sandbox *sandbox = NULL, *copy = NULL;
    int failed = mayfly_create(NULL, &sandbox) || python(sandbox, "n = 21") ||
                 mayfly_fork(sandbox, 1, &copy) || python(copy, "n *= 2; print('copy', n)") ||
                 python(sandbox, "print('original', n)");
    if (failed)
        fprintf(stderr, "%s\n", mayfly_error());
    mayfly_destroy(copy);
    mayfly_destroy(sandbox);
    return failed;
}
