/* This process's side of the control protocol. */
#ifndef MAYFLY_OCI_OWNER_H
#define MAYFLY_OCI_OWNER_H

#include "control.h"

/* All but REPORT_RUNNING carry the current message and the runtime's output. */
void owner_report(enum control_report_type type, uint32_t code);

/* Passes the owner's streams to init. Returns true if the sandbox ended, and false if the owner
 * did. */
bool owner_serve(int init, int sandbox_process);

#endif
