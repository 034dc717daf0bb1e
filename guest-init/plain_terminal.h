/* An old gVisor's terminals carry bytes and a size, but raise no signal and never hang up. */
#ifndef MAYFLY_INIT_PLAIN_TERMINAL_H
#define MAYFLY_INIT_PLAIN_TERMINAL_H

#include "job.h"

/* Finds out, by typing at one. Unless this is called, they are taken not to be. */
void terminals_examine(void);
bool terminals_are_plain(void);

/* As input_add(), but a key such as Ctrl-C becomes its signal. */
void plain_terminal_type(struct job *job, const uint8_t *keys, size_t size);

/* Signals what is most likely the foreground, since only the terminal's own session may ask. */
void plain_terminal_signal(const struct job *job, int signal);

#endif
