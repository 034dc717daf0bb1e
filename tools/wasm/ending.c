/* Tells a runner's supervisor how the command ended. */
#include "ending.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

_Noreturn static void say_last(struct last_words *words)
{
    if (write(SUPERVISOR_FD, words, sizeof(*words)) > 0)
        TEMP_FAILURE_RETRY(read(SUPERVISOR_FD, words, 1));
    _exit(CANNOT_PREPARE);
}

void end_command(enum ending ending, int code, const char *format, ...)
{
    struct last_words words = {.ending = ending, .code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.message, sizeof(words.message), format, arguments);
    va_end(arguments);
    say_last(&words);
}

void end_with_status(int status)
{
    say_last(&(struct last_words){.ending = ENDED_BY_EXIT, .code = (uint8_t)status});
}

void end_for_lack_of_memory(void)
{
    say_last(&(struct last_words){.ending = ENDED_BY_OOM, .code = SIGKILL});
}
