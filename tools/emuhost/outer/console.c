/* Drains QEMU's output, of which only a bounded amount is ever stored. */
#include "console.h"

#include <unistd.h>

#define LOG_LIMIT (1024 * 1024)

int console_open(struct console *console, int epoll, int fd, int log)
{
    *console = (struct console){.log = log};
    return watch_open(&console->watch, epoll, fd);
}

static void note(struct console *console, char character)
{
    if (character == '\n' || character == '\r') {
        console->line_length = 0;
    } else if (console->line_length + 1 < sizeof console->last_line) {
        console->last_line[console->line_length++] = character;
        console->last_line[console->line_length] = '\0';
    }
}

void console_step(struct console *console)
{
    if (!console->watch.readable)
        return;
    char text[4096];
    ssize_t length = read(console->watch.fd, text, sizeof text);
    if (length <= 0) {
        console->watch.readable = false;
        return;
    }
    for (ssize_t i = 0; i < length; i++)
        note(console, text[i]);
    if (console->logged < LOG_LIMIT && write(console->log, text, length) > 0)
        console->logged += length;
}
