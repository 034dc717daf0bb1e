/* The shell needs no program of ours: it reads its script from init, a line at a time. */
#include "interpreters.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "messages.h"
#include "platform.h"
#include "tree.h"

static const char python_session[] = {
#include "python_session.h"
    0};

/*
 * Only an interactive shell abandons a whole command on an interrupt, however deep in functions
 * and loops it is, and lives through errors such as ${unset?}. Its prompts go to /dev/null.
 */
const char *const *const *interpreter_for(uint32_t language)
{
    static const char *const bash[] = {"bash",    "--norc", "--noediting", "+o",
                                       "history", "+Hm",    "-i",          NULL};
    static const char *const sh[] = {"sh", "+m", "-i", NULL};
    static const char *const python[] = {"python3", "-u", "-c", python_session, NULL};
    static const char *const *const shells[] = {bash, sh, NULL};
    static const char *const *const pythons[] = {python, NULL};
    return language == LANGUAGE_SHELL ? shells : pythons;
}

/*
 * An interrupt also discards what the shell has just read, so between commands one is trapped.
 * Opening the FIFO both ways never blocks, and the backslashes keep the user's aliases out.
 */
#define SHELL_REPORT "{ \\command echo $?; \\trap : INT; } 1<>%s.3 || \\:\n"

/*
 * Sourcing the code keeps an open quote or heredoc from swallowing what follows, and `command`
 * keeps a syntax error from abandoning the line.
 */
#define SHELL_RUN "\\trap - INT; \\: >%s.0; \\command . %s </dev/null >%s.1 2>%s.2; " SHELL_REPORT

#define LINE_SIZE 512
#define PATH_SIZE 48

void interpreter_run(uint32_t language, int commands, const char *id, uint64_t epoch)
{
    char path[PATH_SIZE], line[LINE_SIZE];
    snprintf(path, sizeof(path), SPOOL_PATH "/%s", id);
    if (language == LANGUAGE_PYTHON)
        snprintf(line, sizeof(line), "%s %" PRIu64 "\n", path, epoch);
    else
        snprintf(line, sizeof(line), SHELL_RUN, path, path, path, path, path);
    write_fully(commands, line, strlen(line));
}

void interpreter_remind(uint32_t language, int commands, const char *id)
{
    char path[PATH_SIZE], line[LINE_SIZE];
    snprintf(path, sizeof(path), SPOOL_PATH "/%s", id);
    snprintf(line, sizeof(line), SHELL_REPORT, path);
    if (language == LANGUAGE_SHELL)
        write_fully(commands, line, strlen(line));
}
