/* The last steps of a child of init on its way to being a payload. */
#ifndef MAYFLY_INIT_PAYLOAD_H
#define MAYFLY_INIT_PAYLOAD_H

#include "messages.h"

/* Why it did not start. It fits one write to a pipe. */
struct start_failure {
    uint32_t exit_code;
    struct outcome outcome;
};

/*
 * Runs the first program of `choices` that exists; the list ends with NULL. The streams are in
 * place already, and one of -1 is /dev/null. Returns only on failure.
 */
void payload_exec(const struct command *command, const char *const *const *choices,
                  const int streams[3], struct start_failure *failure);

#endif
