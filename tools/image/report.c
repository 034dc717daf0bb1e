/* Prints progress and failures as whole lines, which read the same on a terminal and in a log. */
#include "report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LINE_LIMIT 1024

static char cause[LINE_LIMIT];
static time_t start;

/* Messages quote names from archives and registries, which must not drive a terminal. */
static void make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* a C1 control in UTF-8 */
            at[0] = at[1] = '?';
        else if (at[0] < ' ' || at[0] == 0x7f)
            at[0] = '?';
    }
}

static time_t seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

void progress_start(void)
{
    start = seconds();
}

void progress(const char *format, ...)
{
    char line[LINE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    make_printable(line);
    fprintf(stderr, "mayfly: [%3lld s] %s\n", (long long)(seconds() - start), line);
}

int failure_set(int code, const char *format, ...)
{
    char line[LINE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    size_t length = strlen(line);
    if (code)
        snprintf(line + length, sizeof(line) - length, ": %s", strerror(code));
    make_printable(line);
    memcpy(cause, line, sizeof(cause));
    return code;
}

const char *failure(void)
{
    return cause;
}

int exit_status(int error)
{
    if (!error)
        return 0;
    fprintf(stderr, "mayfly: %s\n", cause);
    return EXIT_MAYFLY;
}
