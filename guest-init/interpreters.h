/* How each kind of session is started, and told to run a command. */
#ifndef MAYFLY_INIT_INTERPRETERS_H
#define MAYFLY_INIT_INTERPRETERS_H

#include <stdint.h>

#define INTERPRETER_LINE_MAX 400

/* Argument lists to try in turn, as payload_exec() takes them. */
const char *const *const *interpreter_for(uint32_t language);

void interpreter_line(uint32_t language, const char *id, uint64_t epoch,
                      char line[INTERPRETER_LINE_MAX]);

#endif
