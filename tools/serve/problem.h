/* Why a request was refused. Every error has this one shape. */
#ifndef MAYFLY_SERVE_PROBLEM_H
#define MAYFLY_SERVE_PROBLEM_H

#include <jansson.h>
#include <stdbool.h>

enum problem_kind {
    NO_PROBLEM,
    INVALID_REQUEST,
    UNAUTHORIZED,
    OVER_CEILING,
    NO_SUCH_ROUTE,
    NO_SUCH_SANDBOX,
    NO_SUCH_EXEC,
    NO_SUCH_IMAGE,
    NO_SUCH_SNAPSHOT,
    NO_SUCH_FILE,
    METHOD_NOT_ALLOWED,
    CONFLICT,
    FILE_ERROR,
    SANDBOX_ENDED,
    TOO_LARGE,
    UNSUPPORTED, /* by the sandbox's tier */
    BUSY,
    FAILED,
    UNAVAILABLE, /* a tier, on this host */
    DRAINING,
};

struct problem {
    enum problem_kind kind;
    int guest_errno; /* for the two about files */
    char field[80];  /* "" if no one field is at fault */
    char message[1100];
};

/* Returns false, so that `return refuse(...)` fails a check. `field` may be NULL. */
bool refuse(struct problem *problem, enum problem_kind kind, const char *field, const char *format,
            ...) __attribute__((format(printf, 4, 5)));

/* Likewise, for a failure of libmayfly's on this thread. */
bool refuse_for_library(struct problem *problem, int error);

unsigned problem_status(const struct problem *problem);
json_t *problem_to_json(const struct problem *problem);

#endif
