/*
 * The benchmark's hands. Each probe does something many times and prints a line for each number
 * that it measures: a series' name, a space and the value. Python turns those into a report.
 */
#ifndef MAYFLY_BENCH_PROBE_H
#define MAYFLY_BENCH_PROBE_H

#include "mayfly.h"

#define MIB (1u << 20)

#define TIME_LIMIT_MS 600000

double now_ms(void);
void emit(double value, const char *series, ...) __attribute__((format(printf, 2, 3)));

/* All of these end the program on failure: a benchmark has no use for a partial answer. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
int must(int result);                    /* from the library */
int check(int result, const char *what); /* from the system */
mayfly_sandbox *create(struct mayfly_options options);
void run(mayfly_sandbox *sandbox, struct mayfly_command command);

#define PROGRAM(...) ((struct mayfly_command){.argv = (const char *[]){__VA_ARGS__, NULL}})

/* Waits for every sandbox that was destroyed to be gone, so that no teardown is timed. */
void settle(void);

/* The number after `label` in a file, or -1. */
double number_in(const char *path, const char *label);

typedef void probe_fn(int count);
probe_fn probe_start, probe_jobs, probe_counts, probe_python, probe_fork, probe_crowd;
probe_fn probe_throughput, probe_network;

#endif
