/* Hands over to mayfly's other programs. */
#include "parts.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "flags.h"
#include "mayfly.h"
#include "say.h"

static int become(const char *part, char **arguments)
{
    char *path;
    if (mayfly_path(MAYFLY_INSTALLED, part, &path))
        return say("%s", mayfly_error());
    struct strings argv = {0};
    strings_add(&argv, path);
    while (*arguments)
        strings_add(&argv, *arguments++);
    execv(path, (char **)argv.items);
    return say("cannot run %s: %m", path);
}

int command_image(char **argv)
{
    return become("mayfly-image", argv);
}

int command_serve(char **argv)
{
    return become("mayfly-serve", argv);
}

int command_client(char **argv)
{
    return become("mayfly-client", argv - 1);
}

int command_mcp(char **argv)
{
    return become("mayfly-mcp", argv);
}

int command_firecracker(char **argv)
{
    return become("mayfly-firecracker", argv);
}

static bool have_default_image(void)
{
    char *path;
    if (mayfly_path(MAYFLY_IMAGES, "default", &path))
        return false;
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Our stdin and stdout are the payload's, so the builder gets neither. */
int build_default_image_if_missing(void)
{
    if (have_default_image())
        return 0;
    pid_t builder = fork();
    if (builder == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        _exit(command_image((char *[]){"build", "--if-missing", "default", NULL}));
    }
    if (builder < 0)
        return say("cannot build the default image: %m");
    TEMP_FAILURE_RETRY(waitpid(builder, NULL, 0));
    return have_default_image() ? 0 : EXIT_MAYFLY_FAILED;
}
