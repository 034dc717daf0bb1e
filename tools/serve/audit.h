/* The log of jobs, on stdout. A reader that stalls holds up no job. */
#ifndef MAYFLY_SERVE_AUDIT_H
#define MAYFLY_SERVE_AUDIT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

bool audit_start(void);

/* Takes ownership of the record. */
void audit_write(json_t *record);

bool audit_is_flushed(void);
uint64_t audit_lines_lost(void);

#endif
