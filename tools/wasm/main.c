/*
 * mayfly-wasm: the WebAssembly tier's monitor, and what stands in for its init. vmm/proto/wasm.h
 * has its usage.
 *
 *   monitor          loads Wasmtime, makes the sandbox's root, and forks for each connection
 *    ├─ worker       one file request
 *    └─ supervisor   one command: its streams, its limits and its verdict
 *        └─ runner   compiles and runs the module, under seccomp
 *
 * Each dies with its parent, and the root dies with the last of them, so nothing needs removing.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.h"
#include "jail.h"
#include "ledger.h"
#include "packet.h"
#include "request.h"
#include "usage.h"
#include "wasmtime.h"

#define TRIAL_MEMORY_BYTES (64u << 20)

static pid_t children[LEDGER_LINES]; /* by their lines in the ledger; 0 is none */
static int deaths;                   /* a signalfd */

/* Returns Wasmtime's version, or a negative errno. As in a microVM, files may fill half. */
static int prepare(const char *library, uint64_t memory_bytes, struct outcome *outcome)
{
    int version = wasmtime_load(library, outcome);
    if (version < 0)
        return version;

    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    signal(SIGPIPE, SIG_IGN);
    if ((deaths = signalfd(-1, &wanted, SFD_CLOEXEC)) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0 || ledger_create(memory_bytes) < 0 ||
        usage_prepare() < 0)
        return outcome_fail(outcome, errno, "cannot start the wasm tier", NULL);
    int error = jail_sandbox(memory_bytes / 2, outcome);
    return error ? error : version;
}

static void report(enum control_report_type type, uint32_t code, const char *message)
{
    struct control_report packet = {.version = CONTROL_VERSION, .type = type, .code = code};
    memcpy(packet.message, message, strnlen(message, sizeof(packet.message) - 1));
    packet_send(MONITOR_CONTROL_FD, &packet, offsetof(struct control_report, console), NULL, 0);
}

/* --- Children --- */

/* Returns LEDGER_LINES if there is none. */
static unsigned line_of(pid_t child)
{
    unsigned line = 0;
    while (line < LEDGER_LINES && children[line] != child)
        line++;
    return line;
}

/* If there can be no child, the library sees its stream close. */
static void start_child(int stream)
{
    unsigned line = line_of(0);
    pid_t child = line < LEDGER_LINES ? fork_dependent() : -1;
    if (child == 0) {
        /* Its number stays taken, so that none of a runner's descriptors can get it. */
        dup2(STDIN_FILENO, MONITOR_CONTROL_FD);
        close(MONITOR_LIFELINE_FD);
        close(deaths);
        request_serve(stream, line);
    }
    if (child > 0)
        children[line] = child;
    close(stream);
}

static void reap_children(void)
{
    struct signalfd_siginfo death;
    if (read(deaths, &death, sizeof(death)) < 0)
        return;
    for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
        unsigned line = line_of(child);
        if (line < LEDGER_LINES) {
            children[line] = 0;
            ledger_write(line, 0);
        }
    }
}

/* Their runners die with them, and are ours to wait for too. */
static void end_children(void)
{
    for (unsigned line = 0; line < LEDGER_LINES; line++) {
        if (children[line])
            kill(children[line], SIGKILL);
    }
    while (wait(NULL) > 0)
        continue;
}

/* --- The library --- */

/* Returns false once the sandbox is over. */
static bool obey(void)
{
    struct control_request request;
    int stream = -1;
    size_t count = 1;
    ssize_t size = packet_take(MONITOR_CONTROL_FD, &request, sizeof(request), &stream, &count);
    if (size <= 0)
        return size == -EAGAIN;

    bool valid = control_request_valid(&request, size, count);
    if (valid && request.type == CONTROL_CONNECT && request.port == INIT_PORT) {
        start_child(stream);
    } else if (valid && request.type == CONTROL_CONSOLE) {
        report(REPORT_CONSOLE, 0, "");
    } else {
        report(REPORT_FAILED, EPROTO, "the wasm tier got a request that it does not understand");
        return false;
    }
    return true;
}

static void serve(void)
{
    for (;;) {
        struct pollfd waits[] = {
            {MONITOR_LIFELINE_FD, 0, 0}, {deaths, POLLIN, 0}, {MONITOR_CONTROL_FD, POLLIN, 0}};
        poll(waits, 3, -1);
        if (waits[1].revents)
            reap_children();
        if (waits[0].revents || (waits[2].revents && !obey()))
            return;
    }
}

static int try_host(const char *library)
{
    struct outcome outcome;
    int version = prepare(library, TRIAL_MEMORY_BYTES, &outcome);
    if (version < 0)
        puts(outcome.text);
    else
        printf("+its runtime is Wasmtime %d, in %s\n", version, library);
    return version < 0;
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return try_host(argv[1]);
    if (argc != 3) {
        fputs("mayfly-wasm is started by libmayfly; try `mayfly run --tier wasm`\n", stderr);
        return 2;
    }

    struct outcome outcome;
    if (prepare(argv[1], strtoull(argv[2], NULL, 10), &outcome) < 0) {
        report(REPORT_FAILED, outcome.code, outcome.text);
        return 1;
    }
    report(REPORT_RUNNING, JAIL_NAMESPACES, "");
    serve();
    end_children();
    return 0;
}
