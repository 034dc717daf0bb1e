/* Talks to a guest that may be hostile. One that breaks the protocol loses its link for good. */
#include "guest.h"

#include <endian.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control.h"
#include "packet.h"

#define DIALS_A_TURN 16

/* A guest that will not read its answers is asked for no more questions. */
#define MOST_UNREAD_BYTES (16u << 10)

static struct channel link_channel = {.socket = -1};
static void (*take_dial)(const struct dial *dial);

int guest_open_stream(enum tunnel_kind kind, uint32_t value)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
        return -1;
    for (int end = 0; end < 2; end++)
        setsockopt(ends[end], SOL_SOCKET, SO_SNDBUF, &(int){STREAM_BUFFER_BYTES}, sizeof(int));
    struct tunnel_header header = {htole32(kind), htole32(value)};
    struct control_request call = {
        .version = CONTROL_VERSION, .type = CONTROL_CONNECT, .port = TUNNEL_PORT};
    bool opened = send(ends[0], &header, sizeof(header), MSG_NOSIGNAL) == sizeof(header) &&
                  packet_send(EGRESS_MONITOR_FD, &call, sizeof(call), &ends[1], 1) == 0;
    close(ends[1]);
    if (opened)
        return ends[0];
    close(ends[0]);
    return -1;
}

void guest_open_link(void (*on_dial)(const struct dial *dial))
{
    take_dial = on_dial;
    channel_init(&link_channel, guest_open_stream(TUNNEL_LINK, 0), DIAL_MAX, PATIENCE_UNLIMITED);
}

void guest_tell(enum frame_type type, uint32_t id)
{
    if (link_channel.socket < 0)
        return;
    wire_put_u32(channel_begin(&link_channel, type), id);
    channel_end(&link_channel);
}

static bool is_listening(void)
{
    return link_channel.out.size < MOST_UNREAD_BYTES;
}

static void serve_link(void *context, int fd, short events)
{
    (void)context, (void)fd, (void)events;
    int error = channel_try_flush(&link_channel);
    for (int i = 0; i < DIALS_A_TURN && is_listening() && (!error || error == -EAGAIN); i++) {
        struct frame frame;
        struct dial dial;
        if ((error = channel_try_receive(&link_channel, &frame)))
            break;
        if (frame.type == FRAME_DIAL && get_dial(frame.body, &dial))
            take_dial(&dial);
        else
            error = -EPROTO;
    }
    if (error && error != -EAGAIN)
        channel_close(&link_channel);
}

/* Its owner may keep a dead sandbox's handle for long, and the published ports should be free. */
static void follow_monitor(void *context, int fd, short events)
{
    (void)context, (void)fd, (void)events;
    _exit(0);
}

void guest_add_waits(struct waits *waits)
{
    waits_add(waits, (struct pollfd){EGRESS_MONITOR_FD, POLLHUP, 0}, NEVER, follow_monitor, NULL);
    if (link_channel.socket < 0)
        return;
    short events = (is_listening() ? POLLIN : 0) | (link_channel.out.size ? POLLOUT : 0);
    bool has_work = is_listening() && channel_has_frame(&link_channel);
    waits_add(waits, (struct pollfd){link_channel.socket, events, 0}, has_work ? 0 : NEVER,
              serve_link, NULL);
}
