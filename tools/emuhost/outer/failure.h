/* A failure's cause and cure, as one line for the user. */
#pragma once

struct failure {
    char text[512];
};

/* Records the message, with anything unprintable replaced, and returns -code. */
int fail(struct failure *failure, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
