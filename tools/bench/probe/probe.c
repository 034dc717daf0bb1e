/* usage: probe NAME COUNT */
#include "probe.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "channel.h"

double now_ms(void)
{
    return (double)monotonic_us() / 1000;
}

void emit(double value, const char *series, ...)
{
    va_list arguments;
    va_start(arguments, series);
    vprintf(series, arguments);
    va_end(arguments);
    printf(" %.4f\n", value);
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("probe: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

int must(int result)
{
    if (result < 0)
        die("%s", mayfly_error());
    return result;
}

int check(int result, const char *what)
{
    if (result < 0)
        die("%s: %m", what);
    return result;
}

mayfly_sandbox *create(struct mayfly_options options)
{
    mayfly_sandbox *sandbox;
    options.size = sizeof(options);
    options.accel = MAYFLY_ACCEL_KVM;
    must(mayfly_create(&options, &sandbox));
    return sandbox;
}

void run(mayfly_sandbox *sandbox, struct mayfly_command command)
{
    struct mayfly_result *result;
    command.size = sizeof(command);
    command.timeout_ms = TIME_LIMIT_MS;
    must(mayfly_run(sandbox, &command, &result));
    if (result->exit_code != 0)
        die("a command gave %d: %s%s", result->exit_code, result->message ? result->message : "",
            result->err.data);
    mayfly_result_free(result);
}

/* The library has a thread for each monitor that it has yet to reap. */
void settle(void)
{
    while (number_in("/proc/self/status", "Threads:") > 1)
        usleep(5000);
    usleep(30000); /* for the kernel's workers, which take namespaces apart */
}

double number_in(const char *path, const char *label)
{
    double number = -1;
    char line[256];
    FILE *file = fopen(path, "re");
    while (file && number < 0 && fgets(line, sizeof(line), file)) {
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtod(line + strlen(label), NULL);
    }
    if (file)
        fclose(file);
    return number;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        probe_fn *run;
    } probes[] = {
        {"start", probe_start},   {"jobs", probe_jobs},       {"counts", probe_counts},
        {"python", probe_python}, {"fork", probe_fork},       {"throughput", probe_throughput},
        {"crowd", probe_crowd},   {"network", probe_network},
    };
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setlinebuf(stdout);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; argc == 3 && i < sizeof(probes) / sizeof(probes[0]); i++) {
        if (strcmp(argv[1], probes[i].name) == 0) {
            probes[i].run((int)strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    die("usage: probe NAME COUNT");
}
