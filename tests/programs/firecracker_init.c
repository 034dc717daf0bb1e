/* An init that is not mayfly's, for a root drive. Its arguments are what to do before it reboots.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <unistd.h>

/* After <sys/socket.h>, which it needs. */
#include <linux/vm_sockets.h>

#define ECHO_PORT  52
#define ORDER_PORT 53

static void write_report(void)
{
    struct sysinfo system;
    char command_line[512] = "", second_drive[16] = "";
    sysinfo(&system);
    mount("proc", "/proc", "proc", 0, NULL);
    read(open("/proc/cmdline", O_RDONLY), command_line, sizeof(command_line) - 1);
    read(open("/dev/vdb", O_RDONLY), second_drive, sizeof(second_drive) - 1);
    FILE *report = fopen("/report", "w");
    printf("the root is %s\n", report ? "writable" : "read-only");
    printf("vdb holds '%s', and is %s\n", second_drive,
           write(open("/dev/vdb", O_WRONLY), "x", 1) == 1 ? "writable" : "not writable");
    if (report) {
        fprintf(report, "%ld\n%lu\n%s", sysconf(_SC_NPROCESSORS_ONLN),
                system.totalram * system.mem_unit >> 20, command_line);
        fclose(report);
    }
}

static int listen_on(unsigned port)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = port};
    int listener = socket(AF_VSOCK, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, 64) < 0)
        exit(1);
    return listener;
}

static void echo(int stream)
{
    static char data[1 << 16];
    for (ssize_t size; (size = read(stream, data, sizeof(data))) > 0;)
        write(stream, data, size);
    close(stream);
}

/* Calls the host. On an odd port it hangs up at once; on an even one it greets, and echoes. */
static const char *call_host(unsigned port)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = port};
    int stream = socket(AF_VSOCK, SOCK_STREAM, 0);
    struct timeval patience = {.tv_sec = 300};
    setsockopt(stream, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT_OLD, &patience, sizeof(patience));
    if (connect(stream, (struct sockaddr *)&address, sizeof(address)) < 0)
        return "refused";
    if (port % 2)
        close(stream);
    else if (write(stream, "hello", 5) == 5)
        echo(stream);
    return "called";
}

/* Each order is a port of the host's to call, or 0 to stop. The answer has the caller's port. */
static void serve(void)
{
    int echoes = listen_on(ECHO_PORT), orders = listen_on(ORDER_PORT);
    if (fork() == 0) {
        for (;;)
            echo(accept(echoes, NULL, NULL));
    }
    for (unsigned port = 1; port;) {
        struct sockaddr_vm caller = {0};
        int stream = accept(orders, (struct sockaddr *)&caller, &(socklen_t){sizeof(caller)});
        if (read(stream, &port, sizeof(port)) == sizeof(port) && port)
            dprintf(stream, "%s %u", call_host(port), caller.svm_port);
        close(stream);
    }
}

int main(int argc, char **argv)
{
    write_report();
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "serve") == 0)
            serve();
        for (int line = 0; strcmp(argv[i], "count") == 0 && line < 1200; line++)
            printf("%d\n", line);
    }
    fflush(stdout);
    sync();
    return reboot(RB_AUTOBOOT);
}
