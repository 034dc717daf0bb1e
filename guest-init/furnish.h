/* What programs expect to find on every platform. These return -1 with errno on failure. */
#ifndef MAYFLY_INIT_FURNISH_H
#define MAYFLY_INIT_FURNISH_H

/* Payloads inherit init's for the streams that they do not use. */
int furnish_standard_streams(const char *null_device);

/* Makes /tmp, and the files in /etc that name this machine. */
int furnish_root(void);

#endif
