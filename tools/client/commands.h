/* The client's subcommands. Each takes the words after its name, and returns the exit status. */
#ifndef MAYFLY_CLIENT_COMMANDS_H
#define MAYFLY_CLIENT_COMMANDS_H

int command_create(char **argv);
int command_exec(char **argv);
int command_cp(char **argv);
int command_fork(char **argv);
int command_snapshot(char **argv);
int command_ls(char **argv);
int command_rm(char **argv);

#endif
