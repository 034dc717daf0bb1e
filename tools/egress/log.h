/* The record of a sandbox's connections, which the library reads whenever it likes. */
#ifndef MAYFLY_EGRESS_LOG_H
#define MAYFLY_EGRESS_LOG_H

#include "address.h"
#include "egress.h"

int log_open(void);

/* Returns the record's number. The others do nothing once newer records have taken its place. */
uint64_t log_begin(const char *host, uint16_t port);

/* `address` may be NULL. */
void log_fate(uint64_t number, enum fate fate, const struct address *address, int error);
void log_bytes(uint64_t number, uint64_t sent, uint64_t received);

#endif
