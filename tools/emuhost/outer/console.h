/* Keeps what QEMU and the inner kernel print: the start in a log, and the last line to quote. */
#pragma once

#include "watch.h"

#include <stdbool.h>
#include <stddef.h>

struct console {
    struct watch watch;
    int log; /* borrowed */
    size_t logged;
    char last_line[200];
    size_t line_length; /* 0 between lines */
};

/* Takes fd, which must not block. */
int console_open(struct console *console, int epoll, int fd, int log);

/* Reads a bounded amount. watch.readable stays set while there may be more. */
void console_step(struct console *console);
