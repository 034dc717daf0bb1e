/* Reads a request, and serves it or hands it to the part that does. */
#include "request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file_operations.h"
#include "supervisor.h"
#include "usage.h"

static void serve_file(struct channel *channel, struct wire_reader body, struct outcome *outcome)
{
    struct file_request request;
    if (!get_file_request(body, &request))
        _exit(1);
    char *path = strdup(request.path), *name = strdup(request.name);
    request.path = path;
    request.name = name;
    if (path && name)
        file_operate(channel, &request, outcome);
    else
        outcome_fail(outcome, ENOMEM, "cannot serve the request", NULL);
    free(path);
    free(name);
}

/* The HELLO is for clones, and there are none. The library has refused what this tier lacks. */
void request_serve(int stream, unsigned line)
{
    struct channel channel;
    struct frame frame;
    channel_init(&channel, stream, COMMAND_MAX, PATIENCE_UNLIMITED);
    if (channel_receive(&channel, &frame) || frame.type != FRAME_HELLO ||
        channel_receive(&channel, &frame))
        _exit(1);

    if (frame.type == FRAME_COMMAND) {
        struct command command;
        if (!get_command(frame.body, &command) || !command.argv[0])
            _exit(1);
        supervise(&channel, &command, line);
    }

    usage_forswear();
    struct outcome outcome = {0};
    if (frame.type == FRAME_FILE)
        serve_file(&channel, frame.body, &outcome);
    else if (frame.type != FRAME_PING)
        outcome_fail(&outcome, ENOTSUP, "the wasm tier", NULL);
    put_done(&channel, &outcome);
    channel_flush(&channel);
    _exit(0);
}
