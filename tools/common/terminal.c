/* Raw mode and window sizes. */
#include "terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static volatile sig_atomic_t is_raw;

void terminal_size(uint16_t *rows, uint16_t *columns)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ||
        ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) {
        *rows = size.ws_row;
        *columns = size.ws_col;
    }
}

int terminal_watch_size(void)
{
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    return signalfd(-1, &resize, SFD_CLOEXEC | SFD_NONBLOCK);
}

void terminal_note_resize(int watch)
{
    struct signalfd_siginfo signal;
    while (read(watch, &signal, sizeof(signal)) > 0)
        continue;
}

void terminal_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_raw = 0;
}

static void restore_and_die(int signal)
{
    terminal_restore();
    raise(signal);
}

void terminal_make_raw(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    if (tcgetattr(STDIN_FILENO, &original) < 0)
        return;
    is_raw = 1;
    struct sigaction once = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < sizeof(fatal) / sizeof(fatal[0]); i++)
        sigaction(fatal[i], &once, NULL);
    struct termios raw = original;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}
