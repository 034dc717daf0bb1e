/* Writes the shared ring of records. */
#include "log.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static struct egress_log *shared;

int log_open(void)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, EGRESS_LOG_FD, 0);
    return shared == MAP_FAILED ? -1 : close(EGRESS_LOG_FD);
}

static struct log_record *record_of(uint64_t number)
{
    static struct log_record forgotten;
    bool kept = shared->count - number <= LOG_CAPACITY;
    return kept ? &shared->records[number % LOG_CAPACITY] : &forgotten;
}

uint64_t log_begin(const char *host, uint16_t port)
{
    struct log_record *record = record_of(shared->count);
    record->fate = FATE_PENDING;
    record->sent = record->received = 0;
    record->address[0] = '\0';
    record->port = port;
    snprintf(record->host, sizeof(record->host), "%s", host);
    return shared->count++;
}

void log_fate(uint64_t number, enum fate fate, const struct address *address, int error)
{
    struct log_record *record = record_of(number);
    if (address)
        address_format(address, record->address);
    record->error = error;
    record->fate = fate;
}

void log_bytes(uint64_t number, uint64_t sent, uint64_t received)
{
    record_of(number)->sent = sent;
    record_of(number)->received = received;
}
