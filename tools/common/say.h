/* mayfly's own words, as distinct from a payload's. */
#ifndef MAYFLY_TOOLS_SAY_H
#define MAYFLY_TOOLS_SAY_H

#define EXIT_MAYFLY_FAILED 125

/* One line on stderr, whatever is in the arguments. Returns EXIT_MAYFLY_FAILED, for convenience. */
int say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The latest, without its prefix. */
const char *last_said(void);

#endif
