/* `mayfly exec`: this thread follows the command's events, and two others send it stdin and
 * signals. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "bodies.h"
#include "commands.h"
#include "output.h"
#include "result_json.h"
#include "say.h"
#include "terminal.h"

#define USAGE "usage: mayfly exec [OPTIONS] SANDBOX [--] COMMAND [ARG...]"

struct buffer {
    FILE *file;
    char *data;
    size_t size;
};

static struct command_settings settings;
static char sandbox[SANDBOX_ROUTE_SIZE], exec[2 * SANDBOX_ROUTE_SIZE];
static sigset_t forwarded;
static struct buffer line, collected[2];
static json_t *result;

static void buffer_open(struct buffer *buffer)
{
    if (!(buffer->file = open_memstream(&buffer->data, &buffer->size)))
        abort();
}

/* --- To the command. A failure means that it has ended, and the events will say how. --- */

static bool tell(struct request request)
{
    request.method = "POST";
    request.base = exec;
    request.excuse = "";
    api_send(&request);
    json_decref(request.answer);
    return !request.excused;
}

static void *forward_stdin(void *unused)
{
    static char bytes[256 << 10];
    for (ssize_t size; (size = read(STDIN_FILENO, bytes, sizeof(bytes))) != 0;) {
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
            poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        } else if (size < 0) {
            if (errno != EIO && errno != EBADF)
                say("cannot read stdin: %m");
            break;
        } else if (!tell((struct request){.route = "/stdin", .data = bytes, .size = size})) {
            return unused;
        }
    }
    tell((struct request){.route = "/stdin?close=true"});
    return unused;
}

static void *forward_signals(void *unused)
{
    for (int signal; sigwait(&forwarded, &signal) == 0;) {
        uint16_t rows = 0, columns = 0;
        terminal_size(&rows, &columns);
        if (signal != SIGWINCH)
            tell(
                (struct request){.route = "/signal", .json = json_pack("{s:i}", "signal", signal)});
        else if (settings.command.terminal)
            tell((struct request){.route = "/resize",
                                  .json =
                                      json_pack("{s:i, s:i}", "rows", rows, "columns", columns)});
    }
    return unused;
}

/* A signal that we were started to ignore, as under nohup, is not passed on. */
static int start_forwarding(const char *id)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    snprintf(exec, sizeof(exec), "%s/execs/%s", sandbox, id);
    for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&forwarded, signals[i]);
    }
    pthread_sigmask(SIG_BLOCK, &forwarded, NULL);
    if (settings.command.terminal && settings.interactive)
        terminal_make_raw();

    pthread_t thread;
    if (pthread_create(&thread, NULL, forward_signals, NULL) ||
        (settings.command.open_stdin && pthread_create(&thread, NULL, forward_stdin, NULL)))
        return say("cannot start a thread");
    return 0;
}

/* --- From the command --- */

static int deliver(const json_t *event, int stream)
{
    json_t *bytes = json_get_bytes(event, "data");
    const char *data = json_string_value(bytes);
    size_t size = json_string_length(bytes);
    int status = 0;
    if (!settings.json)
        status = write_output(STDOUT_FILENO + stream, data, size);
    else if (fwrite(data, 1, size, collected[stream].file) < size)
        status = say("there is no memory for the command's output; lower --max-output");
    json_decref(bytes);
    return status;
}

static int take_event(const json_t *event)
{
    const char *type = text_of(event, "type");
    if (!event)
        return say("the server sent a line that is not JSON");
    if (strcmp(type, "attached") == 0)
        return start_forwarding(text_of(event, "exec"));
    if (strcmp(type, "stdout") == 0 || strcmp(type, "stderr") == 0)
        return deliver(event, strcmp(type, "stderr") == 0);
    if (strcmp(type, "result") == 0)
        result = json_incref(json_object_get(event, "result"));
    return 0;
}

static int take_lines(void *unused, const char *data, size_t size)
{
    (void)unused;
    int status = 0;
    for (const char *end; !status && (end = memchr(data, '\n', size)); data = end + 1) {
        fwrite(data, 1, end - data, line.file);
        fflush(line.file);
        json_t *event = json_loadb(line.data, line.size, JSON_ALLOW_NUL, NULL);
        status = take_event(event);
        json_decref(event);
        rewind(line.file);
        size -= end + 1 - data;
    }
    fwrite(data, 1, size, line.file);
    return status;
}

/* --- The result --- */

static struct mayfly_output output_of(const char *bytes, const char *truncated)
{
    return (struct mayfly_output){.total_bytes = json_integer_value(json_object_get(result, bytes)),
                                  .truncated = json_is_true(json_object_get(result, truncated))};
}

static void explain(void)
{
    const json_t *list = json_object_get(result, "connections");
    struct mayfly_connection *connections = calloc(json_array_size(list) + 1, sizeof(*connections));
    size_t count = connections ? json_array_size(list) : 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *each = json_array_get(list, i);
        connections[i] = (struct mayfly_connection){
            .next = i + 1 < count ? &connections[i + 1] : NULL,
            .destination = text_of(each, "destination"),
            .verdict = text_of(each, "verdict"),
            .reason = json_string_value(json_object_get(each, "reason"))};
    }
    explain_result(
        &(struct mayfly_result){.out = output_of("stdout_bytes", "stdout_truncated"),
                                .err = output_of("stderr_bytes", "stderr_truncated"),
                                .message = json_string_value(json_object_get(result, "message")),
                                .console = json_string_value(json_object_get(result, "console")),
                                .connections = count ? connections : NULL});
    free(connections);
}

static void print_json(bool failed)
{
    if (failed)
        result = result_to_json(&(struct mayfly_result){
            .status = MAYFLY_ERROR, .exit_code = EXIT_MAYFLY_FAILED, .message = last_said()});
    for (int i = 0; i < 2; i++) {
        fflush(collected[i].file);
        json_set_bytes(result, i ? "stderr" : "stdout", collected[i].data, collected[i].size);
    }
    json_dumpf(result, stdout, 0);
    putchar('\n');
}

/* --- The command --- */

/* A command whose output has nowhere to go is ended, as it would be by SIGPIPE. */
static int follow(json_t *body)
{
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

    json_object_update_new(
        body, json_pack("{s:b, s:b}", "stream", true, "open_stdin", settings.command.open_stdin));
    int status =
        api_send(&(struct request){"POST", sandbox, "/exec", .json = body, .receive = take_lines});
    terminal_restore();
    if (status && *exec)
        api_send(&(struct request){"DELETE", exec, "", .excuse = ""});
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    return status || result ? status : say("another client has attached to the command");
}

static int detach(json_t *body)
{
    json_object_set_new(body, "detach", json_true());
    struct request request = {"POST", sandbox, "/exec", .json = body};
    int status = api_send(&request);
    if (!status)
        puts(text_of(request.answer, "id"));
    return status;
}

static int run(char **argv, bool detached)
{
    char **words = argv[0] ? argv + 1 + (argv[1] && strcmp(argv[1], "--") == 0) : argv;
    if (!*words)
        return say(USAGE);
    int status = api_find_sandbox(argv[0], sandbox, NULL);
    if (status)
        return status;

    struct mayfly_command *command = &settings.command;
    command->open_stdin = settings.interactive || !isatty(STDIN_FILENO);
    if (settings.json && command->max_output_bytes == UNSET)
        command->max_output_bytes = DEFAULT_JSON_OUTPUT;
    sigemptyset(&forwarded);
    sigaddset(&forwarded, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &forwarded, NULL);
    if (command->terminal)
        terminal_size(&command->rows, &command->columns);
    return (detached ? detach : follow)(command_body(&settings, words));
}

int command_exec(char **argv)
{
    static const struct flag flags[] = {
        {'d', "detach", NULL, take_switch, 0, "Print the exec's id, and leave it running"}, {0}};
    bool detached = false;
    settings = COMMAND_DEFAULTS;
    int status = api_parse_flags(
        &argv, USAGE, (struct flag_group[]){{command_flags, &settings}, {flags, &detached}, {0}},
        NULL);
    if (status == 0)
        return 0;
    buffer_open(&line);
    buffer_open(&collected[0]);
    buffer_open(&collected[1]);
    if (status < 0)
        status = detached && settings.json ? say("with --detach there is no result for --json")
                                           : run(argv, detached);
    if (settings.json)
        print_json(status != 0);
    else if (result)
        explain();
    return status || !result ? status
                             : (int)json_integer_value(json_object_get(result, "exit_code"));
}
