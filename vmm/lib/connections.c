/* The log's writer talks to a guest, so each record is copied once and believed in nothing. */
#include "connections.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

#define LARGEST_COUNT ((UINT64_C(1) << 53) - 1) /* that JSON readers hold exactly */

#define FIELD_SIZE(field) sizeof(((struct log_record *)0)->field)

struct kept {
    struct mayfly_connection connection;
    char destination[FIELD_SIZE(host) + sizeof("[]:65535")];
    char address[FIELD_SIZE(address)];
};

static const struct {
    const char *verdict, *reason;
} words[FATE_COUNT] = {
    [FATE_PENDING] = {"failed", "it was still being made"},
    [FATE_CARRIED] = {"allowed", NULL},
    [FATE_NO_RULE] = {"refused", "no rule allows it"},
    [FATE_SPECIAL] = {"refused", "its address is not public, and no rule gives that address"},
    [FATE_OWN] = {"refused", "its address is the host's own, and no rule gives that address"},
    [FATE_METADATA] = {"refused", "its address is a cloud's metadata service"},
    [FATE_MALFORMED] = {"refused", "it is neither a name nor an address"},
    [FATE_TOO_MANY] = {"refused", "the sandbox has too many connections open"},
    [FATE_UNRESOLVED] = {"failed", "no address was found for the name"},
    [FATE_UNREACHED] = {"failed", "it could not be reached"},
};

static uint64_t within_reason(uint64_t count)
{
    return count < LARGEST_COUNT ? count : LARGEST_COUNT;
}

static void copy_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    to[size - 1] = '\0';
    make_printable(to, strlen(to), "");
}

static void keep(struct kept *kept, const struct log_record *record)
{
    unsigned fate = record->fate;
    fate = fate < FATE_COUNT ? fate : FATE_MALFORMED;
    const char *cause = fate == FATE_UNREACHED ? strerrordesc_np((int)record->error) : NULL;

    char host[FIELD_SIZE(host)];
    copy_text(host, record->host, sizeof(host));
    copy_text(kept->address, record->address, sizeof(kept->address));
    snprintf(kept->destination, sizeof(kept->destination), strchr(host, ':') ? "[%s]:%u" : "%s:%u",
             host, record->port);
    kept->connection = (struct mayfly_connection){
        .destination = kept->destination,
        .address = *kept->address ? kept->address : NULL,
        .verdict = words[fate].verdict,
        .reason = cause ? cause : words[fate].reason,
        .bytes_sent = within_reason(record->sent),
        .bytes_received = within_reason(record->received),
    };
}

uint64_t connections_mark(const struct egress_log *log)
{
    return log ? log->count : 0;
}

void connections_collect(const struct egress_log *log, uint64_t mark, struct mayfly_result *result)
{
    uint64_t end = connections_mark(log), made = end > mark ? end - mark : 0;
    size_t count = made < LOG_CAPACITY ? made : LOG_CAPACITY;
    struct kept *kept = count ? calloc(count, sizeof(*kept)) : NULL;
    count = kept ? count : 0;
    for (size_t i = 0; i < count; i++) {
        keep(&kept[i], &log->records[(end - count + i) % LOG_CAPACITY]);
        kept[i].connection.next = i + 1 < count ? &kept[i + 1].connection : NULL;
    }
    result->connections = kept ? &kept->connection : NULL;
    result->connections_dropped = within_reason(made - count);
}
