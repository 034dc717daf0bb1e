/* How each kind of session is started, and told to run a command. */
#ifndef MAYFLY_INIT_INTERPRETERS_H
#define MAYFLY_INIT_INTERPRETERS_H

#include <stdint.h>

/* Argument lists to try in turn, as payload_exec() takes them. */
const char *const *const *interpreter_for(uint32_t language);

/* `commands` is the session's stdin. If it has just died, its death is what ends the job. */
void interpreter_run(uint32_t language, int commands, const char *id, uint64_t epoch);

/* Has the session report a command's status even if it was interrupted. Harmless to repeat. */
void interpreter_remind(uint32_t language, int commands, const char *id);

#endif
