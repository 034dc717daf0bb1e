/* Gives each kind of problem its status and its code. */
#include "problem.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "result_json.h"

static const struct {
    unsigned status;
    const char *code;
} kinds[] = {
    [INVALID_REQUEST] = {400, "invalid_request"},
    [UNAUTHORIZED] = {401, "unauthorized"},
    [OVER_CEILING] = {403, "over_ceiling"},
    [NO_SUCH_ROUTE] = {404, "no_such_route"},
    [NO_SUCH_SANDBOX] = {404, "no_such_sandbox"},
    [NO_SUCH_EXEC] = {404, "no_such_exec"},
    [NO_SUCH_IMAGE] = {404, "no_such_image"},
    [NO_SUCH_SNAPSHOT] = {404, "no_such_snapshot"},
    [NO_SUCH_FILE] = {404, "no_such_file"},
    [METHOD_NOT_ALLOWED] = {405, "method_not_allowed"},
    [CONFLICT] = {409, "conflict"},
    [FILE_ERROR] = {409, "file_error"},
    [SANDBOX_ENDED] = {410, "sandbox_ended"},
    [TOO_LARGE] = {413, "too_large"},
    [UNSUPPORTED] = {422, "unsupported"},
    [BUSY] = {429, "busy"},
    [FAILED] = {500, "failed"},
    [UNAVAILABLE] = {501, "unavailable"},
    [DRAINING] = {503, "draining"},
};

bool refuse(struct problem *problem, enum problem_kind kind, const char *field, const char *format,
            ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof(problem->message), format, arguments);
    va_end(arguments);
    snprintf(problem->field, sizeof(problem->field), "%s", field ? field : "");
    problem->kind = kind;
    problem->guest_errno = 0;
    return false;
}

bool refuse_for_library(struct problem *problem, int error)
{
    if (error == -EINVAL)
        return refuse(problem, INVALID_REQUEST, NULL, "%s", mayfly_error());
    if (error == -ENOTSUP)
        return refuse(problem, UNSUPPORTED, NULL, "%s", mayfly_error());
    if (error == -ENODEV)
        return refuse(problem, UNAVAILABLE, "tier", "%s", mayfly_error());
    bool may_pass = error == -EBUSY || error == -EAGAIN || error == -EMFILE || error == -ENFILE ||
                    error == -ENOMEM;
    return refuse(problem, may_pass ? BUSY : FAILED, NULL, "%s", mayfly_error());
}

unsigned problem_status(const struct problem *problem)
{
    return kinds[problem->kind].status;
}

json_t *problem_to_json(const struct problem *problem)
{
    const char *errno_name = problem->guest_errno ? strerrorname_np(problem->guest_errno) : NULL;
    return json_pack("{s:{s:s, s:o, s:o, s:s?}}", "error", "code", kinds[problem->kind].code,
                     "message", json_text(problem->message), "field",
                     json_text(*problem->field ? problem->field : NULL), "errno", errno_name);
}
