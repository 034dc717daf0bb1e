/* Does for a plain terminal what its line discipline should. */
#include "plain_terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "tree.h"

static bool plain;

void terminals_examine(void)
{
    char first = 0;
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *path = master < 0 || unlockpt(master) < 0 ? NULL : ptsname(master);
    int terminal = path ? open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
    plain = write(master, "\003\n", 2) == 2 && read(terminal, &first, 1) == 1 && first == '\003';
    close(terminal);
    close(master);
}

bool terminals_are_plain(void)
{
    return plain;
}

/* A shell leaves the terminal in canonical mode only while its latest child has it. */
void plain_terminal_signal(const struct job *job, int signal)
{
    struct termios settings;
    if (!job->process || tcgetattr(job->outputs[0].watch.fd, &settings) < 0)
        return;
    pid_t latest = job->process->pid;
    struct pids members = cgroup_members(job->process->cgroup);
    for (size_t i = 0; i < members.count && (settings.c_lflag & ICANON); i++)
        latest = members.each[i] > latest ? members.each[i] : latest;
    free(members.each);
    pid_t group = getpgid(latest);
    kill(group > 1 ? -group : -job->process->pid, signal);
}

static int signal_for(uint8_t key, const struct termios *settings)
{
    if (!(settings->c_lflag & ISIG) || key == _POSIX_VDISABLE)
        return 0;
    return key == settings->c_cc[VINTR]   ? SIGINT
           : key == settings->c_cc[VQUIT] ? SIGQUIT
           : key == settings->c_cc[VSUSP] ? SIGTSTP
                                          : 0;
}

static void echo(const struct job *job, uint8_t key)
{
    const char *path = ptsname(job->input.watch.fd);
    int screen = path ? open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC) : -1;
    write_fully(screen, (char[]){'^', (char)(key ^ 0x40)}, 2);
    close(screen);
}

void plain_terminal_type(struct job *job, const uint8_t *keys, size_t size)
{
    struct termios settings = {0};
    tcgetattr(job->input.watch.fd, &settings);
    for (size_t i = 0; i < size; i++) {
        int signal = signal_for(keys[i], &settings);
        if (signal) {
            if (settings.c_lflag & ECHO)
                echo(job, keys[i]);
            plain_terminal_signal(job, signal);
            job->input.uncredited++;
        } else {
            input_add(&job->input, &keys[i], 1);
        }
    }
}
