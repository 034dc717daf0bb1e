/*
 * Plays a hostile QEMU against the emulated host's daemon, while a client acts at random.
 *
 * The input is a series of moves. The rig checks that a read-only file stays as it was and that no
 * descriptor leaks.
 */
#include "rig.h"

#include <string.h>
#include <sys/socket.h>

enum action {
    RAW_BYTES,   /* to a port, as they are */
    WHOLE_FRAME, /* to a port, under a well-formed header */
    LARGE_FRAME, /* likewise, with up to 255 KiB of zeros, which fills windows and queues */
    QEMU_READS,
    CLIENT_READS,
    CLIENT_WRITES,
    CLIENT_SHUTS_DOWN,
    ACTIONS,
};

/* `length` bytes follow, where the action takes any. */
struct move {
    uint8_t action, target, type, id, length;
};

static int play(struct rig *rig, struct move move, const uint8_t *bytes)
{
    static const uint8_t zeros[UINT8_MAX * 1024];
    int port = move.target & 1 ? PORT_FILES : PORT_RELAY;
    int socket = move.target & 1 ? rig->stream : rig->connection;
    struct frame_header header = {.type = move.type, .length = move.length, .id = move.id};

    switch (move.action) {
    case RAW_BYTES:
        return rig_send_bytes(rig, port, bytes, move.length);
    case WHOLE_FRAME:
        return rig_send_frame(rig, port, header, bytes);
    case LARGE_FRAME:
        header.length *= 1024;
        return rig_send_frame(rig, port, header, zeros);
    case QEMU_READS:
        rig_discard(rig->ports[port]);
        break;
    case CLIENT_READS:
        rig_discard(socket);
        break;
    case CLIENT_WRITES:
        send(socket, zeros, move.length * 256, 0);
        break;
    default:
        shutdown(socket, move.type % (SHUT_RDWR + 1));
    }
    return rig_settle(rig);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rig rig;
    rig_open(&rig);
    for (struct move move; size >= sizeof move;) {
        memcpy(&move, data, sizeof move);
        move.action %= ACTIONS;
        size_t carried = move.action <= WHOLE_FRAME ? move.length : 0;
        if (carried > size - sizeof move || play(&rig, move, data + sizeof move) < 0)
            break;
        data += sizeof move + carried;
        size -= sizeof move + carried;
    }
    rig_close(&rig);
    return 0;
}
