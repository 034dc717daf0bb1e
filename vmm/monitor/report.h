/* What the monitor tells the library. Any thread may, and so may a signal handler. */
#ifndef MAYFLY_MONITOR_REPORT_H
#define MAYFLY_MONITOR_REPORT_H

#include "serial.h"

/* Names the console that reports carry. */
void report_console_from(const struct serial *serial);

/* Each carries this thread's failure_message(). */
void report(enum control_report_type type, uint32_t code);
_Noreturn void report_and_exit(enum control_report_type type, uint32_t code);

#endif
