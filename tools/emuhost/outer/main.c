/* mayfly-emuhost: makes sure that a directory has a daemon, or that it has none. */
#include "daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_IDLE_SECONDS    120
#define DEFAULT_TIMEOUT_SECONDS 60
#define DEFAULT_MEMORY_MIB      8192
#define MAX_SECONDS             (7 * 24 * 60 * 60)

/* How much longer than the daemon's own deadline a launcher waits, to hear the daemon's reason. */
#define GRACE_MS     5000
#define RETRY_MS     20
#define STOP_WAIT_MS 10000

static unsigned default_memory_mib(void)
{
    long share = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (1024 * 1024) * 3 / 4;
    return share < DEFAULT_MEMORY_MIB ? share : DEFAULT_MEMORY_MIB;
}

static int read_settings(struct settings *settings, struct failure *failure)
{
    const struct {
        const char *name;
        unsigned *value;
        unsigned fallback, min, max;
    } table[] = {
        {"MAYFLY_EMUHOST_IDLE", &settings->idle_seconds, DEFAULT_IDLE_SECONDS, 1, MAX_SECONDS},
        {"MAYFLY_EMUHOST_TIMEOUT", &settings->timeout_seconds, DEFAULT_TIMEOUT_SECONDS, 1,
         MAX_SECONDS},
        {"MAYFLY_EMUHOST_CPUS", &settings->cpus, 1, 1, MACHINE_MAX_CPUS},
        {"MAYFLY_EMUHOST_MEMORY", &settings->memory_mib, default_memory_mib(),
         MACHINE_MIN_MEMORY_MIB, MACHINE_MAX_MEMORY_MIB},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        const char *text = getenv(table[i].name);
        *table[i].value = table[i].fallback;
        if (text && *text &&
            parse_setting(table[i].name, text, table[i].min, table[i].max, table[i].value,
                          failure) < 0)
            return -EINVAL;
    }
    return 0;
}

/* Sheds what the caller left us: descriptors, ignored signals and the limit on open files. */
static void start_clean(void)
{
    closefrom(STDERR_FILENO + 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    umask(077);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* Runs in a child. The second fork leaves the daemon to init, unable to gain a terminal. */
static _Noreturn void become_daemon(const struct home *home, const struct settings *settings,
                                    int launcher)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || setsid() < 0 || chdir("/") < 0 || fork() != 0)
        _exit(0);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close(null);
    if (home_claim(home))
        daemon_run(home, settings, launcher);
    _exit(0);
}

/* Returns false if there is no report: another daemon won the directory, or time ran out. */
static bool try_to_start(const struct home *home, const struct settings *settings, int wait_ms,
                         struct report *report)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        become_daemon(home, settings, ends[1]);
    }
    close(ends[1]);
    if (child > 0)
        waitpid(child, NULL, 0);

    bool reported = poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, wait_ms) == 1 &&
                    read(ends[0], report, sizeof *report) == sizeof *report;
    close(ends[0]);
    return reported;
}

/* On success the message is empty or a warning. */
static int ensure_daemon(const char *path, struct failure *message)
{
    struct settings settings;
    struct home home;
    if (read_settings(&settings, message) < 0 || home_open(&home, path, message) < 0)
        return -EINVAL;

    /* A daemon that holds the lock and does not listen is either booting or leaving. */
    int64_t deadline = monotonic_ms() + settings.timeout_seconds * 1000LL + GRACE_MS;
    while (!home_is_served(&home)) {
        int64_t remaining_ms = deadline - monotonic_ms();
        if (remaining_ms <= 0)
            return fail(message, ETIMEDOUT,
                        "the emulated host did not start within %u s; see %s/" HOME_LOG
                        ", or raise MAYFLY_EMUHOST_TIMEOUT",
                        settings.timeout_seconds, path);
        struct report report;
        if (!home_find_daemon(&home) && try_to_start(&home, &settings, remaining_ms, &report)) {
            *message = report.message;
            return report.failed ? -EIO : 0;
        }
        usleep(RETRY_MS * 1000);
    }
    return 0;
}

static bool signal_and_wait(int process, int number)
{
    pidfd_send_signal(process, number, NULL, 0);
    return poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, STOP_WAIT_MS) == 1;
}

static int stop_daemon(const char *path, struct failure *failure)
{
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    struct home home;
    int error = home_open(&home, path, failure);
    if (error)
        return error;
    pid_t pid = home_find_daemon(&home);
    if (pid < 0)
        return fail(failure, ESRCH, "the daemon is in another PID namespace; stop it from there");

    /* If the id holds the lock after the descriptor was opened, the descriptor is the daemon's. */
    int process = pid ? pidfd_open(pid, 0) : -1;
    if (!pid || home_find_daemon(&home) != pid)
        return 0;
    if (process < 0 || (!signal_and_wait(process, SIGTERM) && !signal_and_wait(process, SIGKILL)))
        return fail(failure, EBUSY, "cannot stop the daemon; end process %d yourself", pid);
    return 0;
}

int main(int argc, char **argv)
{
    start_clean();
    struct failure message = {0};
    int error;
    if (argc == 2 && argv[1][0] != '-')
        error = ensure_daemon(argv[1], &message);
    else if (argc == 3 && strcmp(argv[1], "--stop") == 0)
        error = stop_daemon(argv[2], &message);
    else
        error = fail(&message, EINVAL, "usage: mayfly-emuhost [--stop] DIRECTORY");

    if (message.text[0])
        fprintf(stderr, "mayfly-emuhost: %s\n", message.text);
    return error ? 1 : 0;
}
