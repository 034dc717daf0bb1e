/* What the probe's acts are aimed at. The probe makes all of it, so an act can harm nothing else.
 */
#ifndef MAYFLY_TESTS_TARGETS_H
#define MAYFLY_TESTS_TARGETS_H

#include <netinet/in.h>
#include <sys/un.h>

/* The largest file that a jailed probe may write. */
#define LARGEST_FILE 4096

struct targets {
    char directory[32];
    char file[64];    /* stands for a template */
    char absent[64];  /* a name that is free */
    char program[64]; /* a copy of the probe */
    int read_only;    /* the file, open as a monitor has a template */
    int writable;     /* stands for a scratch disk */
    pid_t sibling;    /* stands for another monitor */
    int shared_memory;
    struct sockaddr_un named, abstract;
    struct sockaddr_in tcp, udp;
};

/* Exits if it cannot. */
void targets_make(struct targets *targets, int program);
void targets_remove(const struct targets *targets);

/* Exits if `result` is negative. */
long must(long result, const char *what);

#endif
