/* Runs the daemon's server in this process, on socket pairs and memory files. */
#include "rig.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* Descriptors are given out lowest first, and a rig needs far fewer than this. */
#define DESCRIPTORS_COUNTED 64

static long must(long result)
{
    if (result < 0) {
        perror("rig");
        abort();
    }
    return result;
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_COUNTED; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Stores one end, and returns the server's. */
static int make_pair(int type, int *ours)
{
    int ends[2];
    must(socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
    *ours = ends[0];
    return ends[1];
}

static int reopen_read_only(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return must(open(path, O_RDONLY | O_CLOEXEC));
}

static void pass(struct rig *rig, const char *bytes, size_t length, struct descriptors descriptors)
{
    must(packet_send(rig->connection, bytes, length, &descriptors));
    descriptors_close(&descriptors);
}

void rig_open(struct rig *rig)
{
    signal(SIGPIPE, SIG_IGN);
    rig->descriptors_before = count_descriptors();
    rig->epoll = must(epoll_create1(EPOLL_CLOEXEC));
    rig->executable = must(memfd_create("executable", MFD_CLOEXEC));
    rig->writable = must(memfd_create("writable", MFD_CLOEXEC));
    must(write(rig->executable, RIG_EXECUTABLE_TEXT, strlen(RIG_EXECUTABLE_TEXT)));
    must(server_open(&rig->server, rig->epoll, make_pair(SOCK_STREAM, &rig->ports[PORT_RELAY]),
                     make_pair(SOCK_STREAM, &rig->ports[PORT_FILES])));

    server_adopt(&rig->server, make_pair(SOCK_SEQPACKET, &rig->connection));
    pass(rig, "mayfly\0\1", 8, (struct descriptors){{reopen_read_only(rig->executable)}, 1});
    int stream = make_pair(SOCK_STREAM, &rig->stream);
    pass(rig, "take", 4, (struct descriptors){{stream, must(dup(rig->writable))}, 2});
    must(rig_settle(rig));
    rig_discard(rig->ports[PORT_RELAY]);
}

void rig_close(struct rig *rig)
{
    server_close(&rig->server);
    char text[sizeof RIG_EXECUTABLE_TEXT + 1] = "";
    ssize_t length = pread(rig->executable, text, sizeof text - 1, 0);
    assert(length == strlen(RIG_EXECUTABLE_TEXT) && strcmp(text, RIG_EXECUTABLE_TEXT) == 0);

    struct descriptors ours = {{rig->epoll, rig->ports[PORT_RELAY], rig->ports[PORT_FILES],
                                rig->connection, rig->stream, rig->executable, rig->writable},
                               7};
    descriptors_close(&ours);
    assert(count_descriptors() == rig->descriptors_before);
}

int rig_settle(struct rig *rig)
{
    int error;
    do {
        watch_wait(rig->epoll, 0);
        error = server_step(&rig->server);
    } while (!error && server_is_busy(&rig->server));
    return error;
}

int rig_send_bytes(struct rig *rig, int port, const void *bytes, size_t length)
{
    int error = 0;
    for (size_t done = 0; done < length && !error;) {
        done += must(write(rig->ports[port], (const char *)bytes + done, length - done));
        error = rig_settle(rig);
    }
    return error;
}

int rig_send_frame(struct rig *rig, int port, struct frame_header header, const void *payload)
{
    int error = rig_send_bytes(rig, port, &header, sizeof header);
    return error ? error : rig_send_bytes(rig, port, payload, header.length);
}

void rig_discard(int socket)
{
    static char bytes[64 * 1024];
    while (read(socket, bytes, sizeof bytes) > 0)
        continue;
}
