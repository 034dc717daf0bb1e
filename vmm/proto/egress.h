/*
 * What the library and the egress process share. They come from one build, so it has no version.
 *
 * The rules are the process's arguments. On its owner's socket it says one packet: "+" once it is
 * confined, or why it cannot be. Each packet to it is a uint16_t port of the guest's, with a
 * listening socket whose connections are to go there.
 */
#ifndef MAYFLY_PROTO_EGRESS_H
#define MAYFLY_PROTO_EGRESS_H

#include <stdatomic.h>
#include <stdint.h>

/* What it finds open when it starts. */
enum {
    EGRESS_OWNER_FD = 3,
    EGRESS_MONITOR_FD = 4, /* the control socket, for opening streams to the guest */
    EGRESS_LOG_FD = 5,
    EGRESS_LIFELINE_FD = 6, /* as a monitor's */
};

#define MAX_PUBLISHED 64
#define LOG_CAPACITY  256

enum fate {
    FATE_PENDING,
    FATE_CARRIED,
    FATE_NO_RULE,
    FATE_SPECIAL,
    FATE_OWN,
    FATE_METADATA,
    FATE_MALFORMED,
    FATE_TOO_MANY,
    FATE_UNRESOLVED,
    FATE_UNREACHED, /* with an errno */
    FATE_COUNT,
};

struct log_record {
    atomic_uint fate; /* written last */
    uint32_t error;
    _Atomic uint64_t sent, received;
    uint16_t port;
    char host[254];
    char address[46]; /* the one connected to or refused; "" if it never had one */
};

/* Memory that the process writes and the library reads. Record N is at N % LOG_CAPACITY. */
struct egress_log {
    _Atomic uint64_t count;
    struct log_record records[LOG_CAPACITY];
};

#endif
