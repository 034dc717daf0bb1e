/* The command-line client of `mayfly serve`: finds the subcommand. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "say.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
} commands[] = {
    {"create", command_create}, {"exec", command_exec},         {"cp", command_cp},
    {"fork", command_fork},     {"snapshot", command_snapshot}, {"ls", command_ls},
    {"rm", command_rm},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof(commands) / sizeof(commands[0]); i++) {
        if (strcmp(argv[1], commands[i].name) != 0)
            continue;
        int status = commands[i].run(argv + 2);
        /* A thread may still be forwarding stdin, so no library is to be torn down under it. */
        _exit(fflush(stdout) != 0 || ferror(stdout) ? say("cannot write to stdout: %m") : status);
    }
    return say("this is a part of `mayfly`; try `mayfly --help`");
}
