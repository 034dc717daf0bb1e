/* `mayfly`: finds the subcommand. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "say.h"

static const struct {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "Run a command in a sandbox of its own"},
    {"image", command_image, "Build, import, pull, list and remove images"},
    {"serve", command_serve, "Keep sandboxes and run jobs for clients, over HTTP"},
    {"create", command_client, "Start a sandbox on the server, and print its id"},
    {"exec", command_client, "Run a command in one"},
    {"cp", command_client, "Copy files into or out of one"},
    {"fork", command_client, "Copy one, with its processes"},
    {"snapshot", command_client, "Save one under a name"},
    {"ls", command_client, "List them"},
    {"rm", command_client, "End them"},
    {"mcp", command_mcp, "Offer sandboxes to a model, as an MCP server on stdio"},
    {"firecracker", command_firecracker, "Run one machine for a controller of Firecracker's"},
    {"doctor", command_doctor, "Say what this host can do, and how to fix what it cannot"},
    {"surface", command_surface, "List what a guest can reach, and what its monitor can"},
};

#define COMMAND_COUNT (sizeof(commands) / sizeof(commands[0]))

static int print_help(void)
{
    printf("usage: mayfly COMMAND [--help]\n\n");
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        printf("  %-13s%s\n", commands[i].name, commands[i].summary);
    return 0;
}

/* Otherwise the first file that we open would be taken for a standard stream. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return;
    }
}

static int dispatch(const char *name, char **argv)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argv);
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_help();
    if (strcmp(name, "--version") == 0)
        return puts("mayfly " MAYFLY_VERSION) < 0;
    return say("there is no command \"%.100s\"; try `mayfly --help`", name);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    if (argc < 2)
        return say("name a command; try `mayfly run -- echo hello` or `mayfly --help`");
    int status = dispatch(argv[1], argv + 2);
    return fflush(stdout) != 0 || ferror(stdout) ? say("cannot write to stdout: %m") : status;
}
