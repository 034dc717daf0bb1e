/* Gives a new process its streams, limits, user, directory and environment, and executes it. */
#include "payload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image.h"
#include "privilege.h"
#include "tree.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define LINUX_STRING_LIMIT (128u << 10) /* MAX_ARG_STRLEN */

enum {
    CANNOT_PREPARE = 125,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127
};

/* A user who does not own a pipe cannot reopen it as /dev/stdout. gVisor lets no pipe change hands.
 */
static int attach_streams(const int streams[3], bool terminal, uid_t owner, struct outcome *outcome)
{
    setsid();
    for (int fd = 0; fd < 3 && owner; fd++) {
        if (streams[fd] >= 0 && fchown(fd, owner, -1) < 0 && errno != EPERM)
            return outcome_fail(outcome, errno, "cannot attach the standard streams", NULL);
    }
    if (terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return outcome_fail(outcome, errno, "cannot attach the terminal", NULL);
    return 0;
}

static int set_ulimits(const struct command *command, struct outcome *outcome)
{
    for (uint32_t i = 0; i < command->ulimit_count; i++) {
        struct rlimit limit = {command->ulimits[i].soft, command->ulimits[i].hard};
        if (setrlimit((int)command->ulimits[i].resource, &limit) < 0)
            return outcome_fail(outcome, errno, "cannot set a ulimit", NULL);
    }
    return 0;
}

static int enter(const char *directory, const struct identity *owner, struct outcome *outcome)
{
    if (chdir(directory) == 0)
        return 0;
    if (errno != ENOENT || make_path(directory, 0755) < 0 || chdir(directory) < 0 ||
        chown(".", owner->uid, owner->gid) < 0)
        return outcome_fail(outcome, errno, directory, NULL);
    return 0;
}

static int set_environment(const struct command *command, const char *home, struct outcome *outcome)
{
    int failed = clearenv() || setenv("PATH", DEFAULT_PATH, 1) || setenv("HOME", home, 1) ||
                 ((command->flags & COMMAND_TERMINAL) && setenv("TERM", "xterm", 1));
    for (const char *const *setting = image.env; *setting; setting++)
        failed = failed || putenv((char *)*setting);
    for (const char *const *setting = command->env; *setting; setting++)
        failed = failed || putenv((char *)*setting);
    return failed ? outcome_fail(outcome, errno, "cannot set the environment", NULL) : 0;
}

/* Capabilities go before anything is read that an earlier payload could have written. */
static int prepare(const struct command *command, const int streams[3], struct outcome *outcome)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask(022);

    struct identity identity;
    int error;
    if ((error = set_ulimits(command, outcome)) || (error = privilege_reduce(outcome)) ||
        (error = identity_find(*command->user ? command->user : image.user, &identity, outcome)) ||
        (error = attach_streams(streams, command->flags & COMMAND_TERMINAL, identity.uid, outcome)))
        return error;

    /* A relative directory starts from the image's. */
    if (command->directory[0] != '/' && (error = enter(image.directory, &identity, outcome)))
        return error;
    if (command->directory[0] && (error = enter(command->directory, &identity, outcome)))
        return error;
    error = identity_assume(&identity, outcome);
    return error ? error : set_environment(command, identity.home, outcome);
}

static bool has_overlong(const char *const *strings)
{
    while (*strings && strlen(*strings) < LINUX_STRING_LIMIT)
        strings++;
    return *strings;
}

/* Linux has two limits on arguments, and one errno for both. */
static const char *explain_too_big(const char *const *argv)
{
    if (has_overlong(argv) || has_overlong((const char *const *)environ))
        return "Linux allows less than 128 KiB for one argument or variable; use stdin or a file";
    return "its arguments and variables together are over Linux's limit, which is a quarter of "
           "the stack's ulimit";
}

void payload_exec(const struct command *command, const char *const *const *choices,
                  const int streams[3], struct start_failure *failure)
{
    failure->exit_code = CANNOT_PREPARE;
    if (prepare(command, streams, &failure->outcome))
        return;

    const char *const *argv;
    do {
        argv = *choices++;
        execvp(argv[0], (char *const *)argv);
    } while (errno == ENOENT && *choices);

    /* That is how gVisor says it. */
    if (errno == ENAMETOOLONG && strlen(argv[0]) <= NAME_MAX)
        errno = E2BIG;
    bool missing = errno == ENOENT || errno == ENOTDIR;
    failure->exit_code = missing ? NOT_FOUND : CANNOT_EXECUTE;
    const char *reason = missing ? "not found in the sandbox" : NULL;
    outcome_fail(&failure->outcome, errno, argv[0],
                 errno == E2BIG ? explain_too_big(argv) : reason);
}
