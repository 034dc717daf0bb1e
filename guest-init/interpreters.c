/* The shell needs no program of ours: it reads its script from init, a line at a time. */
#include "interpreters.h"

#include <inttypes.h>
#include <stdio.h>

#include "messages.h"
#include "system.h"

static const char python_session[] = {
#include "python_session.h"
    0};

const char *const *const *interpreter_for(uint32_t language)
{
    static const char *const bash[] = {"bash", "--noprofile", "--norc", "-s", NULL};
    static const char *const sh[] = {"sh", "-s", NULL};
    static const char *const python[] = {"python3", "-u", "-c", python_session, NULL};
    static const char *const *const shells[] = {bash, sh, NULL};
    static const char *const *const pythons[] = {python, NULL};
    return language == LANGUAGE_SHELL ? shells : pythons;
}

/*
 * Sourcing the code keeps an open quote or heredoc from swallowing what follows, and lets the trap
 * abandon it on an interrupt. `command` keeps a syntax error from ending a POSIX shell, and the
 * backslashes keep the user's aliases out.
 */
void interpreter_line(uint32_t language, const char *id, uint64_t epoch,
                      char line[INTERPRETER_LINE_MAX])
{
    char path[48];
    snprintf(path, sizeof(path), SPOOL_PATH "/%s", id);
    if (language == LANGUAGE_PYTHON)
        snprintf(line, INTERPRETER_LINE_MAX, "%s %" PRIu64 "\n", path, epoch);
    else
        snprintf(line, INTERPRETER_LINE_MAX,
                 "\\trap '\\return 130' INT; \\command . %s </dev/null >%s.1 2>%s.2; "
                 "\\command echo $? >%s.3; \\trap : INT\n",
                 path, path, path, path);
}
