/* A runner's last words. Its supervisor believes them no more than it would an exit status. */
#ifndef MAYFLY_WASM_ENDING_H
#define MAYFLY_WASM_ENDING_H

#include "messages.h"

/* Besides its three streams, all that a runner has open: a SOCK_SEQPACKET socket. */
#define SUPERVISOR_FD 3

enum {
    CANNOT_PREPARE = 125,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127
};

struct last_words {
    uint32_t ending;
    uint32_t code;
    char message[1024];
};

/* Each sends them, and then waits to be measured and killed. None allocates. */
_Noreturn void end_command(enum ending ending, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void end_with_status(int status);
_Noreturn void end_for_lack_of_memory(void);

#endif
