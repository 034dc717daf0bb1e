/* The user's terminal, while a command in a sandbox has the use of it. */
#ifndef MAYFLY_TOOLS_TERMINAL_H
#define MAYFLY_TOOLS_TERMINAL_H

#include <stdint.h>

/* Leaves both alone if there is no terminal. */
void terminal_size(uint16_t *rows, uint16_t *columns);

/* Returns a descriptor that is readable after a change of size, until terminal_note_resize(). */
int terminal_watch_size(void);
void terminal_note_resize(int watch);

/* Passes every key through, if stdin is a terminal. A fatal signal restores it too. */
void terminal_make_raw(void);
void terminal_restore(void);

#endif
