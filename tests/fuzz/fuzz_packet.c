/* Packets with descriptors. No more arrive than there is room for, and none is left open. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "input.h"
#include "vmm/proto/packet.h"

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static int count_open(void)
{
    int count = 0;
    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2], sent_fds[PACKET_MAX_FDS], fds[PACKET_MAX_FDS];
    uint8_t sent[64], received[64];
    assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    int open_before = count_open();
    for (size_t i = 0; i < PACKET_MAX_FDS; i++)
        sent_fds[i] = ends[0];

    input_begin(data, size);
    size_t length = 1 + take_below(sizeof(sent)), room = 1 + take_below(sizeof(received));
    size_t given = take_below(PACKET_MAX_FDS + 1), fd_room = take_below(PACKET_MAX_FDS + 1);
    size_t count = fd_room;
    take_bytes(sent, length);
    assert(packet_take(ends[1], received, room, fds, &count) == -EAGAIN && count == 0);
    assert(packet_send(ends[0], sent, length, sent_fds, given) == 0);

    count = fd_room;
    ssize_t taken =
        (take_below(2) ? packet_take : packet_await)(ends[1], received, room, fds, &count);
    assert((size_t)taken == least(length, room) && memcmp(sent, received, taken) == 0);
    assert(count == least(given, fd_room));
    for (size_t i = 0; i < count; i++)
        assert(fcntl(fds[i], F_GETFD) == FD_CLOEXEC && close(fds[i]) == 0);
    assert(count_open() == open_before);
    close(ends[0]);
    close(ends[1]);
    return 0;
}
