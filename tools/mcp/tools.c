/* One table gives both the tools' schemas and the checks on their arguments. */
#include "tools.h"

#include <stdlib.h>
#include <string.h>

#include "excerpt.h"
#include "result_json.h"

#define MOST_PARAMETERS 3

enum kind {
    TEXT,
    CONTENT, /* text that may hold NULs */
    COUNT,
};

struct parameter {
    const char *name;
    enum kind kind;
    bool required;
    const char *description;
};

struct tool {
    const char *name;
    action_fn *act;
    const char *description;
    struct parameter parameters[MOST_PARAMETERS + 1];
};

/* clang-format off */
#define SANDBOX {"sandbox", TEXT, false, "The name of a fork. The default is \"main\"."}
#define PATH    {"path", TEXT, true, "A relative path starts at the directory that the shell began in."}

static const struct tool tools[] = {
    {"run_command", run_command,
     "Run a shell command in a Linux sandbox. The shell keeps its directory and variables between "
     "calls. There is no stdin. End a long job with & to leave it running.",
     {{"command", TEXT, true, "One or more lines of bash."}, SANDBOX}},
    {"run_code", run_code,
     "Run Python in the sandbox. Variables are kept between calls, and the value of a last "
     "expression is shown.",
     {{"code", TEXT, true, "Python source."}, SANDBOX}},
    {"read_file", read_file,
     "Read a text file in the sandbox. A long one comes in parts.",
     {PATH, {"offset", COUNT, false, "The byte to start at."}, SANDBOX}},
    {"write_file", write_file,
     "Create or replace a file in the sandbox, with any missing directories.",
     {PATH, {"content", CONTENT, true, "All of the file's text."}, SANDBOX}},
    {"fork", fork_sandbox,
     "Copy a sandbox, with its files, processes and variables: to keep a checkpoint, or to try "
     "something without harm to the original.",
     {{"name", TEXT, true, "What other calls will give as `sandbox` to use the copy."}, SANDBOX}},
    {"reset", reset_sandbox,
     "Discard a sandbox and all that is in it. \"main\" starts afresh, and a fork is gone.",
     {SANDBOX}},
    {0},
};
/* clang-format on */

const struct tool *tool_find(const char *name)
{
    for (const struct tool *tool = tools; tool->name; tool++) {
        if (strcmp(tool->name, name) == 0)
            return tool;
    }
    return NULL;
}

/* Closes a stream from open_memstream(), and gives its bytes as text. */
static json_t *text_from(FILE *out, char **data, const size_t *size)
{
    if (fclose(out) != 0)
        abort();
    json_t *holder = json_object();
    json_set_bytes(holder, "text", *data, *size);
    json_t *text = json_incref(json_object_get(holder, "text"));
    json_decref(holder);
    free(*data);
    return text;
}

/* --- Describing --- */

static json_t *schema_of(const struct tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct parameter *each = tool->parameters; each->name; each++) {
        json_object_set_new(properties, each->name,
                            json_pack("{s:s, s:s}", "type",
                                      each->kind == COUNT ? "integer" : "string", "description",
                                      each->description));
        if (each->required)
            json_array_append_new(required, json_string(each->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

json_t *tools_describe(void)
{
    json_t *list = json_array();
    for (const struct tool *tool = tools; tool->name; tool++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:{s:b}}", "name", tool->name,
                                              "description", tool->description, "inputSchema",
                                              schema_of(tool), "annotations", "readOnlyHint",
                                              tool->act == read_file));
    return list;
}

json_t *tools_instructions(const struct limits *limits)
{
    char *data;
    size_t size;
    FILE *out = must(open_memstream(&data, &size));
    fputs("These tools act in a disposable Linux sandbox, which has none of the user's files.",
          out);
    if (limits->command.command.timeout_ms)
        fprintf(out, " A command is stopped after %g seconds.",
                (double)limits->command.command.timeout_ms / 1000);
    const struct strings *allowed = &limits->sandbox.allowed;
    fputs(allowed->count ? " It may make TCP connections only to:" : " It has no network.", out);
    for (size_t i = 0; i < allowed->count; i++)
        fprintf(out, " %s", allowed->items[i]);
    return text_from(out, &data, &size);
}

/* --- Calling --- */

static bool check_argument(const struct task *task, const struct parameter *parameter)
{
    const json_t *value = json_object_get(task->arguments, parameter->name);
    if (!value || json_is_null(value))
        return !parameter->required || decline(task, "%s is required", parameter->name);
    if (parameter->kind == COUNT)
        return (json_is_integer(value) && json_integer_value(value) >= 0) ||
               decline(task, "%s must be a whole number from 0", parameter->name);
    if (!json_is_string(value))
        return decline(task, "%s must be a string", parameter->name);
    return parameter->kind == CONTENT ||
           strlen(json_string_value(value)) == json_string_length(value) ||
           decline(task, "%s may not hold a NUL", parameter->name);
}

static bool check_arguments(const struct task *task, const struct tool *tool)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)task->arguments, name, value)
    {
        const struct parameter *match = tool->parameters;
        while (match->name && strcmp(match->name, name) != 0)
            match++;
        if (!match->name)
            return decline(task, "%s has no argument \"%.100s\"", tool->name, name);
    }
    for (const struct parameter *each = tool->parameters; each->name; each++) {
        if (!check_argument(task, each))
            return false;
    }
    return true;
}

json_t *tool_call(const struct tool *tool, struct task task)
{
    char *data;
    size_t size;
    task.out = must(open_memstream(&data, &size));
    bool passed = check_arguments(&task, tool) && tool->act(&task);
    return json_pack("{s:[{s:s, s:o}], s:b}", "content", "type", "text", "text",
                     text_from(task.out, &data, &size), "isError", !passed);
}
