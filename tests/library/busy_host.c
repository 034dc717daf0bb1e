/*
 * A host program at its least hospitable. It has many threads with small stacks, thousands of
 * descriptors that any child would inherit, a timer that interrupts system calls, and children of
 * its own. SIGCHLD is first handled by reaping everything, and then ignored.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define THREADS     8
#define DESCRIPTORS 3000
#define EXECS       6
#define STACK_BYTES (128 << 10)
#define OWN_STATUS  42

static mayfly_sandbox *shared;
static atomic_int own_children_reaped, ticks;

static void reap_everything(int signal)
{
    (void)signal;
    int cause = errno;
    for (int status; waitpid(-1, &status, WNOHANG) > 0;)
        own_children_reaped += WIFEXITED(status) && WEXITSTATUS(status) == OWN_STATUS;
    errno = cause;
}

static void tick(int signal)
{
    (void)signal;
    ticks++;
}

static void handle(int signal, void (*handler)(int))
{
    CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
}

static bool is_handled_by(int signal, void (*handler)(int))
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == handler;
}

/* --- Blocking, from many threads --- */

static void *work(void *number)
{
    char text[16];
    snprintf(text, sizeof(text), "%d", *(int *)number);
    mayfly_sandbox *own, *copy;
    mayfly_file *file;
    CHECK(mayfly_create(SMALL, &own) == 0);
    CHECK(mayfly_file_open(own, "/number", MAYFLY_WRITE, 0, &file) == 0);
    CHECK(mayfly_file_write(file, text, strlen(text)) == 0 && mayfly_file_close(file) == 0);

    pid_t child = fork();
    if (child == 0)
        _exit(OWN_STATUS);
    CHECK(child > 0 && mayfly_fork(own, 1, &copy) == 0);
    mayfly_destroy(own);

    check_output(copy, (const char *[]){"cat", "/number", NULL}, text);
    CHECK(mayfly_remove(shared, text, false) == -ENOENT);
    sched_yield();
    CHECK(strncmp(mayfly_error(), text, strlen(text)) == 0);
    check_output(shared, (const char *[]){"printf", text, NULL}, text);
    mayfly_destroy(copy);
    return NULL;
}

static void work_in_threads(void)
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK(pthread_create(&threads[i], &small, work, &numbers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* --- From one poll loop --- */

/* Each `cat` is given its number and, once it has echoed that, the end of its input. */
static bool serve(mayfly_exec *exec, char number)
{
    struct mayfly_event event;
    if (mayfly_exec_next(exec, &event, 0) != 1)
        return false;
    if (event.type == MAYFLY_DONE) {
        CHECK(event.result->exit_code == 0 && event.result->out.total_bytes == 1);
        return true;
    }
    CHECK(event.type == MAYFLY_STDOUT && *(const char *)event.data == number);
    CHECK(mayfly_exec_close_stdin(exec) == 0);
    return false;
}

static void work_in_a_loop(void)
{
    mayfly_exec *execs[EXECS];
    struct pollfd waits[EXECS];
    struct mayfly_command cat = {
        .size = sizeof(cat), .argv = (const char *[]){"cat", NULL}, .open_stdin = true};
    for (int i = 0; i < EXECS; i++) {
        CHECK(mayfly_exec_start(shared, &cat, &execs[i]) == 0);
        CHECK(mayfly_exec_write(execs[i], &(char){(char)i}, 1) == 1);
        waits[i] = (struct pollfd){.fd = mayfly_exec_fd(execs[i]), .events = POLLIN};
        CHECK(waits[i].fd > DESCRIPTORS);
    }
    for (int left = EXECS; left > 0;) {
        int ready = poll(waits, EXECS, -1);
        for (int i = 0; ready > 0 && i < EXECS; i++) {
            if (waits[i].revents && serve(execs[i], (char)i)) {
                mayfly_exec_free(execs[i]);
                waits[i].fd = -1;
                left--;
            }
        }
    }
}

/* --- Descriptors --- */

/* Returns a pipe's read end. All the others are copies of its write end. */
static int open_thousands(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    int ends[2];
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0 && pipe(ends) == 0);
    for (int fd = ends[1] + 1; fd <= DESCRIPTORS; fd++)
        CHECK(dup2(ends[1], fd) == fd);
    return ends[0];
}

static void check_no_descriptor_crosses(int read_end)
{
    for (int fd = DESCRIPTORS + 1; fd < DESCRIPTORS + 500; fd++)
        CHECK(fcntl(fd, F_GETFD) != 0);
    for (int fd = read_end + 1; fd <= DESCRIPTORS; fd++)
        CHECK(close(fd) == 0);
    char byte;
    CHECK(TEMP_FAILURE_RETRY(read(read_end, &byte, 1)) == 0);
}

int main(void)
{
    int read_end = open_thousands();
    handle(SIGCHLD, reap_everything);
    handle(SIGALRM, tick);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL) == 0);

    CHECK(mayfly_create(SMALL, &shared) == 0);
    work_in_threads();
    work_in_a_loop();
    while (own_children_reaped < THREADS)
        pause();
    CHECK(is_handled_by(SIGCHLD, reap_everything) && is_handled_by(SIGPIPE, SIG_DFL));

    handle(SIGCHLD, SIG_IGN);
    work_in_threads();
    mayfly_sandbox *with_disk;
    struct mayfly_options options = *SMALL;
    options.disk_bytes = 16 << 20;
    options.cold = true;
    CHECK(mayfly_create(&options, &with_disk) == 0);
    check_no_descriptor_crosses(read_end);
    mayfly_destroy(with_disk);
    mayfly_destroy(shared);

    while (count_entries("/proc/self/task") > 1)
        pause();
    CHECK(ticks > 0 && waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    puts("done");
    return 0;
}
