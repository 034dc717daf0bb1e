/* Prints messages. */
#include "say.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char line[1200];

int say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    fprintf(stderr, "mayfly: %s\n", line);
    return EXIT_MAYFLY_FAILED;
}

const char *last_said(void)
{
    return line;
}
