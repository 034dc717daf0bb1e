/*
 * Any bytes as a dial, and then as the doings of two peers of a relay. Each must read exactly a
 * prefix of what the other wrote, and all of it if neither hung up.
 */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "input.h"
#include "relay.h"
#include "tunnels.h"

struct peer {
    int socket;
    uint64_t written, read;
    bool hung_up, saw_end;
};

static uint8_t pattern[RELAY_BUFFER_SIZE + 251];

static void check_dial(const uint8_t *data, size_t size)
{
    struct dial dial, again;
    if (!get_dial((struct wire_reader){data, size, false}, &dial))
        dial = (struct dial){size, 1, ""};
    struct channel channel;
    channel_init(&channel, -1, DIAL_MAX, 0);
    put_dial(&channel, &dial);
    struct wire_reader body = {queue_front(&channel.out), channel.out.size, false};
    wire_get_bytes(&body, FRAME_HEADER_SIZE);
    assert(get_dial(body, &again) && again.id == dial.id && again.port == dial.port &&
           strcmp(again.host, dial.host) == 0);
    channel_close(&channel);
}

static void read_some(struct peer *peer, size_t most)
{
    static uint8_t buffer[RELAY_BUFFER_SIZE];
    ssize_t size = recv(peer->socket, buffer, most, 0);
    assert(size <= 0 || memcmp(buffer, pattern + peer->read % 251, size) == 0);
    peer->read += size > 0 ? size : 0;
    peer->saw_end |= size == 0;
}

static void act(struct peer *peer)
{
    if (take_rarely()) {
        int how = take_below(3);
        peer->hung_up |= how != SHUT_WR;
        shutdown(peer->socket, how);
    } else if (take_below(4) == 0) {
        read_some(peer, 1 + take_u16());
    } else {
        ssize_t size =
            send(peer->socket, pattern + peer->written % 251, 256 * take_byte(), MSG_NOSIGNAL);
        peer->written += size > 0 ? size : 0;
    }
}

/* Only when poll() says so, or a relay that waits for the wrong thing would pass. */
static bool pump_if_ready(struct relay *relay)
{
    struct pollfd waits[2];
    for (int side = 0; side < 2; side++) {
        short events = relay_events(relay, side);
        waits[side] = (struct pollfd){events ? relay->sockets[side] : -1, events, 0};
    }
    bool ready = poll(waits, 2, 0) > 0;
    if (ready)
        relay_pump(relay);
    return ready;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = pattern[1] ? sizeof(pattern) : 0; i < sizeof(pattern); i++)
        pattern[i] = i % 251;
    check_dial(data, size);
    signal(SIGPIPE, SIG_IGN);
    assert(relays_prepare() == 0);

    struct relay relay = {0};
    struct peer peers[2] = {{0}};
    for (int side = 0; side < 2; side++) {
        int ends[2];
        assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int));
        relay.sockets[side] = ends[0];
        peers[side].socket = ends[1];
    }
    for (input_begin(data, size < 300 ? size : 300); input_left(); pump_if_ready(&relay))
        act(&peers[take_below(2)]);

    shutdown(peers[0].socket, SHUT_WR);
    shutdown(peers[1].socket, SHUT_WR);
    for (int turn = 0; !relay_is_over(&relay) || !peers[0].saw_end || !peers[1].saw_end; turn++) {
        assert(turn < 1000);
        pump_if_ready(&relay);
        read_some(&peers[0], RELAY_BUFFER_SIZE);
        read_some(&peers[1], RELAY_BUFFER_SIZE);
    }
    for (int side = 0; side < 2; side++) {
        assert(peers[side].hung_up || peers[side].read == peers[!side].written);
        assert(peers[side].read == relay.flows[!side].delivered || peers[side].hung_up);
        close(peers[side].socket);
        close(relay.sockets[side]);
    }
    relay_free(&relay);
    return 0;
}
