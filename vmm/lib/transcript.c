/* Turns init's frames into events and a result. No frame can make it hold more than one frame. */
#include "transcript.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_TIMEOUT = 124,
    EXIT_ERROR = 125,
    EXIT_SIGNAL_BASE = 128
};

static struct mayfly_output *output_of(struct transcript *transcript, int stream)
{
    return stream == 0 ? &transcript->result.out : &transcript->result.err;
}

static void set_message(struct mayfly_result *result, const char *text)
{
    char *message = strndup(text, ERROR_MAX);
    if (message)
        make_printable(message, strlen(message), "");
    result->message = message;
}

static int take_output(struct transcript *transcript, const struct frame *frame,
                       struct mayfly_event *event)
{
    int stream = frame->type == FRAME_STDERR;
    uint64_t limit = transcript->max_output_bytes ? transcript->max_output_bytes : UINT64_MAX;
    if (frame->body.size == 0 || frame->body.size > limit - transcript->received[stream])
        return -EPROTO;
    transcript->received[stream] += frame->body.size;
    *event = (struct mayfly_event){stream ? MAYFLY_STDERR : MAYFLY_STDOUT, frame->body.data,
                                   frame->body.size, NULL};
    return 1;
}

/* Output may be missing only if it was over the limit, and no limit is hit that was not set. */
static bool is_consistent(const struct transcript *transcript, const struct verdict *verdict)
{
    for (int stream = 0; stream < 2; stream++) {
        uint64_t received = transcript->received[stream], claimed = verdict->output_bytes[stream];
        bool at_limit = received > 0 && received == transcript->max_output_bytes;
        if (claimed < received || (claimed > received && !at_limit))
            return false;
    }
    return (verdict->ending != ENDED_BY_TIMEOUT || transcript->timeout_ms) &&
           (verdict->ending != ENDED_BY_CPU_TIME || transcript->cpu_time_ms);
}

static void set_status(struct mayfly_result *result, const struct verdict *verdict)
{
    static const struct {
        enum mayfly_status status;
        bool by_signal;
        const char *message;
    } meanings[] = {
        [ENDED_BY_EXIT] = {MAYFLY_EXITED, false, NULL},
        [ENDED_BY_SIGNAL] = {MAYFLY_SIGNALED, true, NULL},
        [ENDED_BY_TIMEOUT] = {MAYFLY_TIMEOUT, true, "the command ran out of time"},
        [ENDED_BY_CPU_TIME] = {MAYFLY_TIMEOUT, true, "the command ran out of CPU time"},
        [ENDED_BY_OOM] = {MAYFLY_OOM, true, "the command ran out of memory"},
        [NEVER_STARTED] = {MAYFLY_ERROR, false, NULL},
    };
    result->status = meanings[verdict->ending].status;
    result->signal = meanings[verdict->ending].by_signal ? (int)verdict->code : 0;
    result->exit_code = result->status == MAYFLY_TIMEOUT ? EXIT_TIMEOUT
                        : result->signal                 ? EXIT_SIGNAL_BASE + result->signal
                                                         : (int)verdict->code;
    if (verdict->ending == NEVER_STARTED)
        set_message(result, *verdict->message ? verdict->message : "the command did not start");
    else if (verdict->ending == ENDED_BY_SIGNAL && *verdict->message)
        set_message(result, verdict->message); /* a module's trap */
    else if (meanings[verdict->ending].message)
        set_message(result, meanings[verdict->ending].message);
}

static int take_verdict(struct transcript *transcript, struct wire_reader body)
{
    struct verdict verdict;
    if (!get_verdict(body, &verdict) || !is_consistent(transcript, &verdict))
        return -EPROTO;
    struct mayfly_result *result = &transcript->result;
    set_status(result, &verdict);
    for (int stream = 0; stream < 2; stream++)
        *output_of(transcript, stream) = (struct mayfly_output){
            .total_bytes = verdict.output_bytes[stream],
            .truncated = verdict.output_bytes[stream] > transcript->received[stream],
        };
    result->wall_ms = verdict.wall_ms;
    result->cpu_ms = verdict.cpu_ms;
    result->peak_memory_bytes = verdict.peak_memory_bytes;
    result->session_ended = verdict.session_ended;
    transcript->done = true;
    return 0;
}

int transcript_take(struct transcript *transcript, const struct frame *frame,
                    struct mayfly_event *event)
{
    if (transcript->done)
        return -EPROTO;
    struct wire_reader body = frame->body;
    switch (frame->type) {
    case FRAME_STDOUT:
    case FRAME_STDERR:
        return take_output(transcript, frame, event);
    case FRAME_CREDIT: {
        uint32_t credit = wire_get_u32(&body);
        if (credit == 0 || credit > transcript->stdin_owed)
            return -EPROTO;
        transcript->stdin_owed -= credit;
        return 0;
    }
    case FRAME_VALUE:
        if (!transcript->expects_value)
            return -EPROTO;
        transcript->expects_value = false;
        transcript->result.value = strndup((const char *)body.data, body.size);
        return 0;
    case FRAME_VERDICT:
        return take_verdict(transcript, body);
    default:
        return -EPROTO;
    }
}

void transcript_cut_short(struct transcript *transcript, enum mayfly_status status,
                          const char *console)
{
    struct mayfly_result *result = &transcript->result;
    result->status = status;
    result->signal = status == MAYFLY_ERROR ? 0 : SIGKILL;
    result->exit_code = status == MAYFLY_TIMEOUT ? EXIT_TIMEOUT
                        : status == MAYFLY_OOM   ? 128 + SIGKILL
                                                 : EXIT_ERROR;
    result->console = *console ? strdup(console) : NULL;
    set_message(result, mayfly_error());
    for (int stream = 0; stream < 2; stream++)
        output_of(transcript, stream)->total_bytes = transcript->received[stream];
    transcript->done = true;
}

void result_free_parts(struct mayfly_result *result)
{
    free((char *)result->message);
    free((char *)result->console);
    free((char *)result->value);
    free((void *)result->connections);
}
