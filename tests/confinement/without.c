/*
 * Runs a command as if on a host that lacks some system calls.
 *
 * usage: without CALL... -- COMMAND [ARG...]
 */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    int next = 1;
    for (; next < argc && strcmp(argv[next], "--") != 0; next++) {
        int call = seccomp_syscall_resolve_name(argv[next]);
        if (call < 0 || seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0) < 0) {
            fprintf(stderr, "without: cannot take away %s\n", argv[next]);
            return 2;
        }
    }
    if (next + 1 < argc && seccomp_load(filter) == 0)
        execvp(argv[next + 1], argv + next + 1);
    perror("without");
    return 2;
}
