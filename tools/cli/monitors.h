/* This process's monitors, as the host's kernel sees them, and not as they report themselves. */
#ifndef MAYFLY_CLI_MONITORS_H
#define MAYFLY_CLI_MONITORS_H

/* NULL if there is a monitor, and every thread of each is filtered and has no privilege. */
const char *find_fault_in_monitors(void);

#endif
