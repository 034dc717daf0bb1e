/* Keeps a connection's sandboxes by name, and runs commands and file calls in them. */
#include "actions.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "excerpt.h"

#define MAIN            "main"
#define NAME_LIMIT      64
#define CANCEL_CHECK_MS 50
#define MOST_REFUSALS   5
#define MOST_CONSOLE    1000

bool decline(const struct task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(task->out, format, arguments);
    va_end(arguments);
    return false;
}

static bool succeeded(const struct task *task, ssize_t outcome)
{
    return outcome >= 0 || decline(task, "%s", mayfly_error());
}

static const char *text_of(const struct task *task, const char *parameter)
{
    return json_string_value(json_object_get(task->arguments, parameter));
}

/* --- Sandboxes --- */

static struct box {
    char name[NAME_LIMIT + 1];
    mayfly_sandbox *sandbox; /* NULL in the first, until it is needed */
    struct box *next;
} boxes = {.name = MAIN};

static struct box *find_box(const char *name)
{
    struct box *box = &boxes;
    while (box && strcasecmp(box->name, name) != 0)
        box = box->next;
    return box;
}

static struct box *chosen_box(const struct task *task)
{
    const char *name = text_of(task, "sandbox");
    struct box *box = name && *name ? find_box(name) : &boxes;
    if (!box) {
        decline(task, "there is no sandbox \"%.*s\"; there are:", NAME_LIMIT, name);
        for (const struct box *each = &boxes; each; each = each->next)
            fprintf(task->out, " %s", each->name);
    }
    return box;
}

static bool is_for_microvm(const struct mayfly_options *options)
{
    const char *named = getenv("MAYFLY_TIER");
    return options->tier ? options->tier == MAYFLY_TIER_MICROVM
                         : !named || !*named || strcasecmp(named, "microvm") == 0;
}

static bool start_box(const struct task *task, struct box *box)
{
    const struct mayfly_options *options = &task->limits->sandbox.options;
    int error = mayfly_create(options, &box->sandbox);
    if (succeeded(task, error))
        return true;
    if (error == -ENODEV && !options->risk && is_for_microvm(options))
        fputs(". `mayfly mcp --tier gvisor` needs no KVM", task->out);
    return false;
}

/* A sandbox that has died is not replaced behind the model's back, as its files went with it. */
static mayfly_sandbox *chosen_sandbox(const struct task *task)
{
    struct box *box = chosen_box(task);
    if (!box || (!box->sandbox && !start_box(task, box)))
        return NULL;
    if (mayfly_alive(box->sandbox))
        return box->sandbox;
    decline(task, "the sandbox \"%s\" has died, and its files are lost; reset it", box->name);
    return NULL;
}

bool fork_sandbox(const struct task *task)
{
    const char *name = text_of(task, "name");
    uint32_t count = 1;
    struct box *last = &boxes;
    for (; last->next; last = last->next)
        count++;
    if (!*name || strlen(name) > NAME_LIMIT)
        return decline(task, "a name must have from 1 to %d bytes", NAME_LIMIT);
    if (find_box(name))
        return decline(task, "there is a sandbox \"%s\" already", name);
    if (count >= task->limits->sandboxes)
        return decline(task, "there may be only %" PRIu32 " sandboxes; reset a fork first", count);

    mayfly_sandbox *copy, *original = chosen_sandbox(task);
    if (!original || !succeeded(task, mayfly_fork(original, 1, &copy)))
        return false;
    last = last->next = must(calloc(1, sizeof(*last)));
    last->sandbox = copy;
    snprintf(last->name, sizeof(last->name), "%s", name);
    fprintf(task->out, "made the sandbox \"%s\"", name);
    return true;
}

bool reset_sandbox(const struct task *task)
{
    struct box *box = chosen_box(task);
    if (!box)
        return false;
    mayfly_destroy(box->sandbox);
    box->sandbox = NULL;
    fprintf(task->out, "the sandbox \"%s\" %s", box->name,
            box == &boxes ? "will start afresh" : "is gone");
    for (struct box *before = &boxes; before; before = before->next) {
        if (before->next == box) {
            before->next = box->next;
            free(box);
            break;
        }
    }
    return true;
}

/* --- Commands --- */

static void print_verdict(const struct mayfly_result *result, FILE *out)
{
    int refusals = 0;
    for (const struct mayfly_connection *each = result->connections; each; each = each->next) {
        if (each->reason && refusals++ < MOST_REFUSALS)
            fprintf(out, "[connection to %s %s: %s]\n", each->destination, each->verdict,
                    each->reason);
    }
    if (result->message)
        fprintf(out, "[%s]\n", result->message);
    if (result->console) {
        size_t length = strlen(result->console);
        fprintf(out, "[console]\n%s\n",
                result->console + (length > MOST_CONSOLE ? length - MOST_CONSOLE : 0));
    }
    if (result->session_ended)
        fputs("[the session ended, and its variables are lost]\n", out);
    fprintf(out, "[exit code %d]", result->exit_code);
}

/* Freeing an exec that has not ended interrupts it, and leaves its session. */
static bool run(const struct task *task, enum mayfly_language language, const char *code)
{
    struct mayfly_command command = task->limits->command.command;
    command.language = language;
    command.code = code;
    mayfly_exec *exec;
    mayfly_sandbox *sandbox = chosen_sandbox(task);
    if (!sandbox || *task->cancelled ||
        !succeeded(task, mayfly_exec_start(sandbox, &command, &exec)))
        return false;

    size_t limit = task->limits->output_bytes;
    struct excerpt out = excerpt_new(limit), err = excerpt_new(limit), value = excerpt_new(limit);
    const struct mayfly_result *result = NULL;
    for (int got = 0; !result && got >= 0 && !*task->cancelled;) {
        struct mayfly_event event;
        got = mayfly_exec_next(exec, &event, CANCEL_CHECK_MS);
        if (succeeded(task, got) && got && event.type == MAYFLY_DONE)
            result = event.result;
        else if (got > 0)
            excerpt_add(event.type == MAYFLY_STDERR ? &err : &out, event.data, event.size);
    }
    if (result && result->value)
        excerpt_add(&value, result->value, strlen(result->value));
    excerpt_finish(&out, "", task->out);
    excerpt_finish(&err, "[stderr]\n", task->out);
    excerpt_finish(&value, "[value]\n", task->out);
    if (result)
        print_verdict(result, task->out);
    bool passed = result && result->exit_code == 0;
    mayfly_exec_free(exec);
    return passed;
}

bool run_command(const struct task *task)
{
    return run(task, MAYFLY_SHELL, text_of(task, "command"));
}

bool run_code(const struct task *task)
{
    return run(task, MAYFLY_PYTHON, text_of(task, "code"));
}

/* --- Files --- */

/* A relative path starts where commands do. */
static mayfly_file *open_file(const struct task *task, enum mayfly_file_mode mode)
{
    const char *path = text_of(task, "path"), *directory = task->limits->command.command.directory;
    char *joined = NULL;
    if (directory && *directory && *path != '/' && asprintf(&joined, "%s/%s", directory, path) < 0)
        abort();
    mayfly_file *file;
    mayfly_sandbox *sandbox = chosen_sandbox(task);
    bool opened = sandbox && succeeded(task, mayfly_file_open(sandbox, joined ? joined : path, mode,
                                                              0, &file));
    free(joined);
    return opened ? file : NULL;
}

/* Files are streams, so what lies before the offset is read and dropped, within the timeout. */
static bool read_part(const struct task *task, mayfly_file *file, uint64_t offset, char *part,
                      size_t *size)
{
    uint64_t timeout_ms = task->limits->command.command.timeout_ms;
    size_t room = *size;
    time_t began = time(NULL);
    for (*size = 0; *size < room && !*task->cancelled;) {
        if (timeout_ms && difftime(time(NULL), began) * 1000 > (double)timeout_ms + 1000)
            return decline(task, "reading took too long; try tail -c in a command");
        size_t wanted = offset ? (offset < room ? offset : room) : room - *size;
        ssize_t got = mayfly_file_read(file, part + *size, wanted);
        if (got <= 0)
            return succeeded(task, got);
        if (offset)
            offset -= got;
        else
            *size += got;
    }
    return true;
}

bool read_file(const struct task *task)
{
    uint64_t offset = json_integer_value(json_object_get(task->arguments, "offset"));
    mayfly_file *file = open_file(task, MAYFLY_READ);
    if (!file)
        return false;
    size_t limit = task->limits->output_bytes, size = limit + 1;
    char *part = must(malloc(size));
    bool was_read = read_part(task, file, offset, part, &size);
    size_t shown = size > limit ? whole_characters(part, limit) : size;
    if (was_read)
        fwrite(part, 1, shown, task->out);
    if (was_read && shown < size)
        fprintf(task->out, "\n[truncated: read on with offset %" PRIu64 "]", offset + shown);
    free(part);
    mayfly_file_close(file);
    return was_read;
}

bool write_file(const struct task *task)
{
    const json_t *content = json_object_get(task->arguments, "content");
    size_t size = json_string_length(content);
    mayfly_file *file = open_file(task, MAYFLY_WRITE);
    if (!file)
        return false;
    if (!succeeded(task, mayfly_file_write(file, json_string_value(content), size))) {
        mayfly_file_close(file);
        return false;
    }
    return succeeded(task, mayfly_file_close(file)) &&
           fprintf(task->out, "wrote %zu bytes", size) > 0;
}
