/* Keeps each thread's latest error message. */
#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "mayfly.h"

static _Thread_local char message[ERROR_MAX];

const char *mayfly_error(void)
{
    return message;
}

void make_printable(char *text, size_t size, const char *kept_controls)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = text[i];
        /* UTF-8 spells the C1 controls, which include an escape introducer, as C2 80 to C2 9F. */
        bool c1 = byte == 0xc2 && i + 1 < size && ((unsigned char)text[i + 1] & 0xe0) == 0x80;
        if (c1)
            text[i + 1] = '?';
        if (c1 || byte == 0 || byte == 0x7f || (byte < ' ' && !strchr(kept_controls, byte)))
            text[i] = '?';
    }
}

static void set_message(const char *cause, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static void set_message(const char *cause, const char *format, va_list arguments)
{
    char text[ERROR_MAX - 128];
    vsnprintf(text, sizeof(text), format, arguments);
    snprintf(message, sizeof(message), "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    make_printable(message, strlen(message), "");
}

void error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(NULL, format, arguments);
    va_end(arguments);
}

int error_set_errno(const char *format, ...)
{
    int code = errno;
    char cause[100];
    va_list arguments;
    va_start(arguments, format);
    set_message(strerror_r(code, cause, sizeof(cause)), format, arguments);
    va_end(arguments);
    return -code;
}
