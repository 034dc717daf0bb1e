/* Copies bytes, never faster than the far side takes them. */
#include "streams.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A terminal cannot say how much it holds, but it is less than this. */
#define TERMINAL_BUFFER_BOUND (256 << 10)

/* A terminal's end-of-file is EIO. */
static size_t count_read(struct watch *source, ssize_t size)
{
    if (size == 0 || (size < 0 && errno != EAGAIN))
        watch_close(source);
    return size > 0 ? size : 0;
}

static size_t discard(struct watch *source)
{
    static char nowhere[FRAME_MAX];
    return count_read(source, read(source->fd, nowhere, sizeof(nowhere)));
}

size_t output_pump(struct output *output, struct channel *channel)
{
    struct watch *source = &output->watch;
    size_t size;
    if (channel && output->total < output->limit) {
        uint64_t room = output->limit - output->total;
        size = count_read(source, channel_put_from(channel, output->frame_type, source->fd,
                                                   room < FRAME_MAX ? room : FRAME_MAX));
    } else {
        size = discard(source);
    }
    output->total += size;
    return size;
}

static void drain(struct watch *sink)
{
    discard(sink);
    if (sink->fd < 0)
        free(sink);
}

void output_finish(struct output *output, struct channel *channel)
{
    struct watch *source = &output->watch;
    int pending = TERMINAL_BUFFER_BOUND;
    if (source->fd >= 0 && !isatty(source->fd))
        ioctl(source->fd, FIONREAD, &pending);
    for (size_t size = 1; source->fd >= 0 && pending >= 0 && size > 0; pending -= (int)size)
        size = output_pump(output, channel);

    struct watch *sink = source->fd >= 0 && !output->never_ends ? malloc(sizeof(*sink)) : NULL;
    if (sink) {
        watch_for(source, 0);
        *sink = (struct watch){.fd = source->fd, .ready = drain};
        watch_for(sink, EPOLLIN);
        source->fd = -1;
    }
    watch_close(source);
}

void input_add(struct input *input, const uint8_t *data, size_t size)
{
    queue_append(&input->waiting, data, size);
    if (size > 0)
        input->within_line = data[size - 1] != '\n' && data[size - 1] != '\r';
}

/* Once the command has closed its stdin, no more credit is given, and so no more is sent. */
void input_pump(struct input *input, struct channel *channel)
{
    struct byte_queue *waiting = &input->waiting;
    ssize_t written = 0;
    if (input->watch.fd >= 0 && waiting->size > 0)
        written = write(input->watch.fd, queue_front(waiting), waiting->size);
    if (written > 0) {
        queue_drop(waiting, written);
        input->uncredited += written;
    }
    if (channel && input->uncredited >= STDIN_WINDOW / 4) {
        wire_put_u32(channel_begin(channel, FRAME_CREDIT), input->uncredited);
        channel_end(channel);
        input->uncredited = 0;
    }
    if (input->watch.fd < 0 || (written < 0 && errno != EAGAIN) || (input->ended && !waiting->size))
        input_close(input);
    else
        watch_for(&input->watch, waiting->size ? EPOLLOUT : 0);
}

void input_close(struct input *input)
{
    watch_close(&input->watch);
    queue_free(&input->waiting);
}
