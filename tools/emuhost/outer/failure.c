/* Formats failures. They may quote QEMU, so they are made safe for a terminal here. */
#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

int fail(struct failure *failure, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);

    for (char *c = failure->text; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    return -code;
}
