/* Throughput of the disk, of vsock, and of the network that is carried over it. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "descriptors.h"
#include "machine.h"
#include "probe.h"

#define STREAM_MIB 32
#define DISK_MIB   256
#define VSOCK_PORT 5000
#define SETUPS     10

/*
 * The guest's end of every test. On each stream it obeys one letter at a time, and answers with a
 * byte: send, receive, read the disk past the page cache, or nothing. Its streams are calls to its
 * vsock port or, given a TCP port, its own calls to that.
 */
static const char far_end[] =
    "import mmap, os, socket, sys\n"
    "port, size, disk_size = map(int, sys.argv[1:])\n"
    "buffer = mmap.mmap(-1, 1 << 20)\n"
    "disk = os.open('/usr/bin/python3', os.O_RDONLY | os.O_DIRECT)\n"
    "server = socket.socket(socket.AF_VSOCK)\n"
    "server.bind((socket.VMADDR_CID_ANY, 5000))\n"
    "server.listen()\n"
    "print(flush=True)\n"
    "def serve(stream):\n"
    "    while letter := stream.recv(1):\n"
    "        left = {b's': size, b'r': size, b'd': disk_size}.get(letter, 0) << 20\n"
    "        while left:\n"
    "            if letter == b's': left -= stream.sendall(buffer) or len(buffer)\n"
    "            elif letter == b'r': left -= stream.recv_into(buffer)\n"
    "            else: left -= os.preadv(disk, [buffer], left % (4 << 20))\n"
    "        stream.send(b'.')\n"
    "        if letter == b't':\n"
    "            tcp = socket.socket()\n"
    "            tcp.connect(('127.0.0.1', port))\n"
    "            serve(tcp)\n"
    "while True: serve(server.accept()[0])\n";

static void start_far_end(const struct machine *machine, struct channel *channel, uint16_t port)
{
    char numbers[3][8];
    snprintf(numbers[0], sizeof(numbers[0]), "%u", port);
    snprintf(numbers[1], sizeof(numbers[1]), "%u", STREAM_MIB);
    snprintf(numbers[2], sizeof(numbers[2]), "%u", DISK_MIB);
    const char *argv[] = {"python3", "-c", far_end, numbers[0], numbers[1], numbers[2], NULL};
    struct frame frame;
    if (!machine_begin(machine, argv, channel) || channel_receive(channel, &frame) ||
        frame.type != FRAME_STDOUT)
        die("the guest's end of the streams did not start");
}

static void move(int stream, size_t size, bool sending)
{
    static char buffer[256 << 10];
    while (size > 0) {
        size_t piece = size < sizeof(buffer) ? size : sizeof(buffer);
        ssize_t moved = sending ? write(stream, buffer, piece) : read(stream, buffer, piece);
        if (moved <= 0)
            die("a stream broke");
        size -= moved;
    }
}

static double seconds_to_obey(int stream, char letter)
{
    double began = now_ms();
    check((int)write(stream, &letter, 1), "a stream");
    if (letter == 's' || letter == 'r')
        move(stream, STREAM_MIB * MIB, letter == 'r');
    move(stream, 1, false);
    return (now_ms() - began) / 1000;
}

static void time_both_ways(int stream, const char *name)
{
    emit(STREAM_MIB / seconds_to_obey(stream, 's'), "%s_out_mib_s", name);
    emit(STREAM_MIB / seconds_to_obey(stream, 'r'), "%s_in_mib_s", name);
}

void probe_throughput(int count)
{
    static const char *const names[][2] = {{"block", "vsock"}, {"qemu_block", "qemu_vsock"}};
    struct machine machines[2];
    struct channel channels[2];
    int streams[2];
    mayfly_machine(&machines[0], NULL);
    int rivals = qemu_boot(&machines[1]) ? 2 : 1;
    for (int i = 0; i < rivals; i++) {
        start_far_end(&machines[i], &channels[i], 0);
        streams[i] = machines[i].call(&machines[i], VSOCK_PORT);
        for (const char *letter = "dsr"; *letter; letter++)
            seconds_to_obey(streams[i], *letter);
    }
    for (int turn = 0; turn < rivals * count; turn++) {
        int i = turn % rivals;
        emit(DISK_MIB / seconds_to_obey(streams[i], 'd'), "%s_mib_s", names[i][0]);
        time_both_ways(streams[i], names[i][1]);
    }
    for (int i = 0; i < rivals; i++)
        machine_stop(&machines[i]);
}

/* Both kinds of set-up are timed up to the first byte there and back on the new stream. */
void probe_network(int count)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    SCOPED int listener = check(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    check(bind(listener, &address, sizeof(address)), "loopback");
    check(listen(listener, 1), "listen");
    getsockname(listener, &address, &(socklen_t){sizeof(address)});
    char rule[32];
    snprintf(rule, sizeof(rule), "127.0.0.1:%u", ntohs(address.sin_port));

    struct machine machine;
    struct channel channel;
    mayfly_machine(&machine, (const char *[]){rule, NULL});
    start_far_end(&machine, &channel, ntohs(address.sin_port));
    for (int i = -1; i < SETUPS * count; i++) {
        double began = now_ms();
        SCOPED int plain = machine.call(&machine, VSOCK_PORT);
        seconds_to_obey(plain, '.');
        double plain_ms = now_ms() - began;
        if (i % SETUPS == 0)
            time_both_ways(plain, "plain");

        began = now_ms();
        seconds_to_obey(plain, 't');
        SCOPED int carried = check(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
        seconds_to_obey(carried, '.');
        if (i >= 0) {
            emit(now_ms() - began, "network_setup_ms");
            emit(plain_ms, "plain_setup_ms");
        }
        if (i % SETUPS == 0)
            time_both_ways(carried, "network");
    }
    machine_stop(&machine);
}
