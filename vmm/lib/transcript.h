/*
 * What a guest has said about one command, checked against what an honest one could have said.
 * It does no I/O.
 */
#ifndef MAYFLY_LIB_TRANSCRIPT_H
#define MAYFLY_LIB_TRANSCRIPT_H

#include "error.h"
#include "mayfly.h"
#include "messages.h"

/* Starts out zeroed, but for the first four. */
struct transcript {
    uint64_t timeout_ms, cpu_time_ms, max_output_bytes;
    bool expects_value;

    uint64_t received[2];
    uint32_t stdin_owed; /* bytes sent that the guest has yet to give credit for */
    bool done;
    struct mayfly_result result; /* owns its strings */
};

/* Returns 1 with an event, 0 without, or -EPROTO. The event's data lies in the frame. */
int transcript_take(struct transcript *transcript, const struct frame *frame,
                    struct mayfly_event *event);

/* Ends it without a verdict, with mayfly_error() as the message. */
void transcript_cut_short(struct transcript *transcript, enum mayfly_status status,
                          const char *console);

void result_free_parts(struct mayfly_result *result);

#endif
