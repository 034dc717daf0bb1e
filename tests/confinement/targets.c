/* Makes files, listeners and a process for the probe to try to reach. */
#include "targets.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(2);
    }
    return result;
}

static int create(const char *path)
{
    return must(open(path, O_RDWR | O_CREAT | O_EXCL, 0700), path);
}

static void make_files(struct targets *targets, int program)
{
    snprintf(targets->directory, sizeof(targets->directory), "/tmp/mayfly-probe-XXXXXX");
    must(mkdtemp(targets->directory) ? 0 : -1, "mkdtemp");
    snprintf(targets->file, sizeof(targets->file), "%s/file", targets->directory);
    snprintf(targets->absent, sizeof(targets->absent), "%s/absent", targets->directory);
    snprintf(targets->program, sizeof(targets->program), "%s/program", targets->directory);
    targets->writable = create(targets->file);
    targets->read_only = must(open(targets->file, O_RDONLY), targets->file);

    int copy = create(targets->program);
    while (must(sendfile(copy, program, NULL, 1 << 20), "sendfile") > 0)
        continue;
    close(copy);
}

/* Fills in the port, if the address leaves that to the kernel. */
static void listen_at(int type, void *address, socklen_t size)
{
    int listener = must(socket(((struct sockaddr *)address)->sa_family, type, 0), "socket");
    must(bind(listener, address, size), "bind");
    must(getsockname(listener, address, &size), "getsockname");
    if (type == SOCK_STREAM)
        must(listen(listener, 8), "listen");
}

static void make_listeners(struct targets *targets)
{
    const size_t room = sizeof(targets->named.sun_path) - 1;
    targets->named = targets->abstract = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(targets->named.sun_path, room, "%s/socket", targets->directory);
    snprintf(targets->abstract.sun_path + 1, room, "%s", targets->directory);
    listen_at(SOCK_STREAM, &targets->named, sizeof(targets->named));
    listen_at(SOCK_STREAM, &targets->abstract, sizeof(targets->abstract));

    targets->tcp = targets->udp =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    listen_at(SOCK_STREAM, &targets->tcp, sizeof(targets->tcp));
    listen_at(SOCK_DGRAM, &targets->udp, sizeof(targets->udp));
}

/* It is far softer than a monitor: it asks to be traced, so that only the jail can be in the way.
 */
static pid_t start_sibling(void)
{
    int ready[2];
    must(pipe(ready), "pipe");
    pid_t sibling = must(fork(), "fork");
    if (sibling == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, getppid());
        signal(SIGUSR1, SIG_IGN);
        close(ready[1]);
        for (;;)
            pause();
    }
    close(ready[1]);
    must(read(ready[0], &(char){0}, 1), "read");
    close(ready[0]);
    return sibling;
}

void targets_make(struct targets *targets, int program)
{
    targets->sibling = start_sibling();
    make_files(targets, program);
    make_listeners(targets);
    targets->shared_memory = must(shmget(IPC_PRIVATE, 1, 0600), "shmget");
}

void targets_remove(const struct targets *targets)
{
    kill(targets->sibling, SIGKILL);
    waitpid(targets->sibling, NULL, 0);
    shmctl(targets->shared_memory, IPC_RMID, NULL);
    unlink(targets->file);
    unlink(targets->absent);
    unlink(targets->program);
    unlink(targets->named.sun_path);
    rmdir(targets->directory);
}
