/*
 * Frames, sound and damaged, through a channel into every decoder and into a transcript. What a
 * decoder accepts must encode to the same bytes, and a result must be one that could be true.
 */
#include <sys/socket.h>

#include "input.h"
#include "vmm/lib/transcript.h"
#include "vmm/proto/control.h"
#include "vmm/proto/packet.h"

static struct channel sender, receiver, echo = {.socket = -1};
static struct transcript transcript;

/* --- Sending --- */

static void send_command(void)
{
    const char *words[] = {take_text(), take_text(), NULL};
    struct command command = {
        .language = take_usually(take_below(LANGUAGE_PYTHON + 1)),
        .ulimit_count = take_below(MAX_ULIMITS + 1),
        .code = take_text(),
        .argv = words + take_below(COUNT(words)),
        .env = take_below(2) ? words : NULL,
    };
    put_command(&sender, &command);
}

static void send_verdict(void)
{
    struct verdict verdict = {
        .ending = take_below(NEVER_STARTED + 2),
        .code = take_byte(),
        .output_bytes = {take_usually(transcript.received[0]),
                         take_usually(transcript.received[1])},
        .message = take_text(),
    };
    put_verdict(&sender, &verdict);
}

static void send_frame(void)
{
    struct outcome outcome;
    uint8_t body[UINT8_MAX];
    uint16_t type = take_below(FRAME_DATA + 2);
    switch (take_rarely() ? 0 : type) {
    case FRAME_HELLO:
        put_hello(&sender, &(struct hello){.epoch = take_byte()});
        break;
    case FRAME_COMMAND:
        send_command();
        break;
    case FRAME_FILE:
        put_file_request(&sender, &(struct file_request){take_below(16), 0, take_text(), NULL});
        break;
    case FRAME_DONE:
        outcome_fail(&outcome, take_byte(), take_text(), NULL);
        put_done(&sender, &outcome);
        break;
    case FRAME_VERDICT:
        send_verdict();
        break;
    case FRAME_ENTRY:
        put_entry(&sender, &(struct entry){.name = take_text(), .link_target = take_text()});
        break;
    case FRAME_CREDIT:
        wire_put_u32(channel_begin(&sender, type), take_byte());
        channel_end(&sender);
        break;
    default: {
        size_t size = take_below(take_rarely() ? sizeof(body) : 16);
        take_bytes(body, size);
        channel_put(&sender, type, body, size);
    }
    }
}

/* --- Receiving --- */

static void check_echo(struct wire_reader body)
{
    queue_drop(&echo.out, FRAME_HEADER_SIZE);
    assert(echo.out.size <= body.size);
    assert(memcmp(queue_front(&echo.out), body.data, echo.out.size) == 0);
    queue_free(&echo.out);
}

static void decode_every_way(struct wire_reader body)
{
    struct hello hello;
    if (get_hello(body, &hello)) {
        put_hello(&echo, &hello);
        check_echo(body);
    }
    struct command command;
    if (get_command(body, &command)) {
        put_command(&echo, &command);
        check_echo(body);
    }
    command_free(&command);
    struct file_request request;
    if (get_file_request(body, &request)) {
        put_file_request(&echo, &request);
        check_echo(body);
    }
    struct entry entry;
    if (get_entry(body, &entry)) {
        assert(*entry.name && !strchr(entry.name, '/') && strcmp(entry.name, "..") != 0);
        put_entry(&echo, &entry);
        check_echo(body);
    }
    struct outcome outcome;
    if (get_done(body, &outcome))
        assert(outcome.code >= 0 && outcome.code < 4096);
}

static void check_result(const struct mayfly_result *result)
{
    assert(result->exit_code >= 0 && result->exit_code <= 255);
    assert(result->exit_code != 0 || result->status == MAYFLY_EXITED);
    assert(result->status != MAYFLY_TIMEOUT || transcript.timeout_ms || transcript.cpu_time_ms);
    assert(result->out.truncated || result->out.total_bytes == transcript.received[0]);
    assert(!result->out.truncated || transcript.received[0] == transcript.max_output_bytes);
    for (const char *at = result->message; at && *at; at++)
        assert((unsigned char)*at >= ' ');
}

/* The body is copied to memory of its exact size, so that ASan sees a step outside it. */
static void take_frame(struct frame frame)
{
    assert(frame.body.size <= receiver.frame_limit);
    uint8_t *copy = memcpy(malloc(frame.body.size), frame.body.data, frame.body.size);
    frame.body.data = copy;
    decode_every_way(frame.body);

    struct mayfly_event event;
    if (transcript_take(&transcript, &frame, &event) == 1)
        assert(event.size > 0 && event.size == frame.body.size);
    uint64_t limit = transcript.max_output_bytes;
    assert(!limit || (transcript.received[0] <= limit && transcript.received[1] <= limit));
    if (transcript.done)
        check_result(&transcript.result);
    free(copy);
}

static int receive_all(void)
{
    for (;;) {
        struct frame frame;
        bool promised = channel_has_frame(&receiver);
        int error = channel_receive(&receiver, &frame);
        assert(!promised || error == 0 || error == -EPROTO);
        if (error)
            return error;
        take_frame(frame);
    }
}

static void check_arrives_whole(const struct control_request *request, size_t fd_count)
{
    int sockets[2], fds[PACKET_MAX_FDS];
    assert(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0);
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = sockets[0];
    assert(packet_send(sockets[0], request, sizeof(*request), fds, fd_count) == 0);

    /* With no room for descriptors, the kernel closes them and says that there were some. */
    struct control_request got;
    struct msghdr message = {.msg_iov = &(struct iovec){&got, sizeof(got)}, .msg_iovlen = 1};
    assert(recvmsg(sockets[1], &message, 0) == sizeof(got));
    assert(memcmp(&got, request, sizeof(got)) == 0);
    assert(message.msg_flags == (fd_count ? MSG_CTRUNC : 0));
    close(sockets[1]);
    assert(packet_send(sockets[0], request, sizeof(*request), NULL, 0) == -EPIPE);
    close(sockets[0]);
}

static void check_control_request(void)
{
    struct control_request request = {
        .version = CONTROL_VERSION,
        .type = take_below(16),
        .sources = take_below(4),
        .cpus = take_usually(1),
        .memory_bytes = take_usually(64u << 20),
    };
    memset(request.command_line, take_rarely(), sizeof(request.command_line));
    take_damage(&request, sizeof(request));
    size_t fd_count = take_below(8);
    if (!control_request_valid(&request, take_usually(sizeof(request)), fd_count))
        return;
    assert(fd_count <= CONTROL_MAX_FDS);
    check_arrives_whole(&request, fd_count);
    if (request.type == CONTROL_BOOT || request.type == CONTROL_RESTORE) {
        assert(request.sources - 1 < fd_count && request.cpus - 1 < MONITOR_MAX_CPUS);
        assert(request.memory_bytes - 1 < MONITOR_MAX_MEMORY);
        assert(strnlen(request.command_line, 512) < sizeof(request.command_line));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input_begin(data, size);
    check_control_request();
    channels_open(&sender, &receiver);
    transcript = (struct transcript){take_below(2), take_below(2), take_below(32), take_below(2)};
    transcript.stdin_owed = take_byte();

    /* Each turn sends some of what is queued, so frames arrive both in pieces and together. */
    int error = -ETIMEDOUT;
    for (int turn = 0; turn < 16 && error == -ETIMEDOUT && input_left(); turn++) {
        send_frame();
        if (take_rarely())
            take_damage(queue_front(&sender.out), sender.out.size);
        size_t piece = take_rarely() ? take_below(sender.out.size) : sender.out.size;
        assert(write(sender.socket, queue_front(&sender.out), piece) == (ssize_t)piece);
        queue_drop(&sender.out, piece);
        error = receive_all();
    }
    channel_close(&sender);
    assert(receive_all() == (error == -EPROTO ? -EPROTO : -EPIPE));
    channel_put(&receiver, FRAME_END, NULL, 0);
    assert(channel_flush(&receiver) == -EPIPE);
    assert(receiver.in.capacity <= 4 * FRAME_MAX);

    channel_close(&receiver);
    result_free_parts(&transcript.result);
    return 0;
}
