/* Opens a program's streams and starts it. Init's ends never block; the program's do. */
#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "plain_terminal.h"

static bool on_terminal(const struct job *job)
{
    return job->command.flags & COMMAND_TERMINAL;
}

static int open_pipe(struct watch *ours, int *theirs, bool they_read)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    ours->fd = ends[they_read];
    *theirs = ends[!they_read];
    return fcntl(ours->fd, F_SETFL, O_NONBLOCK);
}

static int open_pipes(struct job *job, int streams[3])
{
    if ((job->command.flags & COMMAND_STDIN) && open_pipe(&job->input.watch, &streams[0], true) < 0)
        return -1;
    if (open_pipe(&job->outputs[0].watch, &streams[1], false) < 0)
        return -1;
    return open_pipe(&job->outputs[1].watch, &streams[2], false);
}

/* /dev/pts is a mount, so a payload cannot have put something else in this one's place. */
static int open_terminal(struct job *job, int streams[3])
{
    int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    job->outputs[0].watch.fd = master;
    job->outputs[0].never_ends = terminals_are_plain();
    char path[32];
    if (master < 0 || unlockpt(master) < 0 || (errno = ptsname_r(master, path, sizeof(path))))
        return -1;
    program_resize(job, job->command.rows, job->command.columns);
    for (int fd = 0; fd < 3; fd++) {
        if ((streams[fd] = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return -1;
    }
    job->input.watch.fd = fcntl(master, F_DUPFD_CLOEXEC, 0);
    return job->input.watch.fd;
}

static void on_program_end(struct process *process, struct verdict *verdict)
{
    job_end(CONTAINER(process, struct job, own), verdict, NULL);
}

void program_start(struct job *job)
{
    int streams[3] = {-1, -1, -1};
    const char *const *choices[] = {job->command.argv, NULL};
    job->own.ended = on_program_end;
    bool started =
        (on_terminal(job) ? open_terminal(job, streams) : open_pipes(job, streams)) >= 0 &&
        process_start(&job->own, &job->command, choices, streams) == 0;
    int cause = errno;
    for (int fd = 0; fd < 3; fd++) {
        if (streams[fd] >= 0)
            close(streams[fd]);
    }
    errno = cause;
    if (started)
        job_begin(job, &job->own);
    else
        job_fail(job, "cannot start the command");
}

void program_add_input(struct job *job, const uint8_t *data, size_t size)
{
    if (on_terminal(job) && terminals_are_plain())
        plain_terminal_type(job, data, size);
    else
        input_add(&job->input, data, size);
}

/*
 * A terminal cannot be closed for writing alone. Its end-of-file is a key, which counts only at the
 * start of a line, and elsewhere ends the line.
 */
void program_end_input(struct job *job)
{
    struct termios settings;
    if (!on_terminal(job))
        job->input.ended = true;
    else if (tcgetattr(job->input.watch.fd, &settings) == 0)
        queue_append(&job->input.waiting, (cc_t[]){settings.c_cc[VEOF], settings.c_cc[VEOF]},
                     job->input.within_line && (settings.c_lflag & ICANON) ? 2 : 1);
}

void program_resize(const struct job *job, uint32_t rows, uint32_t columns)
{
    struct winsize size = {.ws_row = rows ? rows : 24, .ws_col = columns ? columns : 80};
    if (on_terminal(job))
        ioctl(job->outputs[0].watch.fd, TIOCSWINSZ, &size);
    if (on_terminal(job) && terminals_are_plain())
        plain_terminal_signal(job, SIGWINCH);
}
