/* Firecracker, through its API, if there is one in PATH. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "descriptors.h"
#include "guest.h"
#include "machine.h"
#include "probe.h"
#include "spawn.h"

static struct sockaddr_un address_of(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%.80s/%.20s", machine_parts()->scratch,
             name);
    return address;
}

static int connect_to(const char *name)
{
    struct sockaddr_un address = address_of(name);
    SCOPED int stream = check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    return connect(stream, &address, sizeof(address)) < 0 ? -1 : take_fd(&stream);
}

static int call(const struct machine *machine, uint32_t port)
{
    (void)machine;
    SCOPED int stream = connect_to("vsock");
    char letter = 0;
    dprintf(stream, "CONNECT %u\n", port);
    while (letter != '\n' && read(stream, &letter, 1) == 1)
        continue;
    return letter == '\n' ? take_fd(&stream) : -1;
}

__attribute__((format(printf, 2, 3))) static void put(const char *route, const char *format, ...)
{
    char body[3 * PATH_MAX], answer[1024] = "";
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(body, sizeof(body), format, arguments);
    va_end(arguments);

    SCOPED int api = -1;
    for (double deadline = now_ms() + 60000; (api = connect_to("api")) < 0 && now_ms() < deadline;)
        usleep(200);
    dprintf(api, "PUT %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", route, size,
            body);
    if (read(api, answer, sizeof(answer) - 1) <= 0 || !strstr(answer, " 204"))
        die("Firecracker refused %s: %s", route, answer);
}

bool firecracker_boot(struct machine *machine)
{
    const struct parts *parts = machine_parts();
    char program[PATH_MAX];
    if (!machine_find("firecracker", program))
        return false;
    struct sockaddr_un api = address_of("api"), vsock = address_of("vsock");
    struct sockaddr_un ready = address_of("vsock_1");
    unlink(api.sun_path), unlink(vsock.sun_path), unlink(ready.sun_path);
    SCOPED int listener = check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    check(bind(listener, &ready, sizeof(ready)), ready.sun_path);
    check(listen(listener, 1), "listen");
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 120},
               sizeof(struct timeval));

    const char *argv[] = {program, "--api-sock", api.sun_path, NULL};
    struct spawn how = {program, argv, (const char *const *)environ, {-1, -1, 2}, 3, -1};
    *machine = (struct machine){call, must(spawn(&how)), NULL};
    put("/boot-source",
        "{\"kernel_image_path\":\"%s\",\"initrd_path\":\"%s\",\"boot_args\":\"%s\"}", parts->kernel,
        parts->initramfs, KERNEL_OPTIONS);
    put("/drives/image",
        "{\"drive_id\":\"image\",\"path_on_host\":\"%s\",\"is_root_device\":false,"
        "\"is_read_only\":true}",
        parts->image);
    put("/machine-config", "{\"vcpu_count\":1,\"mem_size_mib\":512}");
    put("/vsock", "{\"guest_cid\":3,\"uds_path\":\"%s\"}", vsock.sun_path);
    put("/actions", "{\"action_type\":\"InstanceStart\"}");
    machine_await_init(check(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "Firecracker's guest"));
    return true;
}
