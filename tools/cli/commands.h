/* The subcommands. Each takes the words after its name, and returns the exit status. */
#ifndef MAYFLY_CLI_COMMANDS_H
#define MAYFLY_CLI_COMMANDS_H

int command_run(char **argv);
int command_doctor(char **argv);
int command_firecracker(char **argv);
int command_image(char **argv);
int command_mcp(char **argv);
int command_serve(char **argv);
int command_surface(char **argv);

/* All those of the server's client. It finds which in argv[-1]. */
int command_client(char **argv);

#endif
