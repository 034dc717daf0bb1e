/* Signals a session's running command, and spares the servers that earlier ones started. */
#include "foreground.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "text_file.h"

#define MAX_GENERATIONS 64

struct pids foreground_list_others(const struct process *session)
{
    struct pids members = cgroup_members(session->cgroup);
    size_t kept = 0;
    for (size_t i = 0; i < members.count; i++) {
        if (members.each[i] != session->pid)
            members.each[kept++] = members.each[i];
    }
    return (struct pids){members.each, kept};
}

static bool is_among(pid_t pid, struct pids pids)
{
    for (size_t i = 0; i < pids.count; i++) {
        if (pids.each[i] == pid)
            return true;
    }
    return false;
}

static pid_t parent_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    return (pid_t)text_number(AT_FDCWD, path, "\nPPid:");
}

static bool is_foreground(pid_t pid, pid_t session, struct pids background)
{
    if (getpgid(pid) != session)
        return false;
    for (int i = 0; i < MAX_GENERATIONS && pid > 1 && pid != session; i++)
        pid = is_among(pid, background) ? 0 : parent_of(pid);
    return pid == session;
}

/* All are chosen before any is signalled, since the dead are nobody's ancestors. */
void foreground_signal(const struct process *session, struct pids background, int signal)
{
    if (background.count == 0) {
        process_signal(session, signal);
        return;
    }
    struct pids others = foreground_list_others(session);
    size_t chosen = 0;
    for (size_t i = 0; i < others.count; i++) {
        if (is_foreground(others.each[i], session->pid, background))
            others.each[chosen++] = others.each[i];
    }
    kill(session->pid, signal);
    for (size_t i = 0; i < chosen; i++)
        kill(others.each[i], signal);
    free(others.each);
}
