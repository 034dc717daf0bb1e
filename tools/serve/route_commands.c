/* The routes that run commands, and those that talk to one as it runs. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "admission.h"
#include "events.h"
#include "module.h"
#include "routes.h"

#define LARGEST_SIGNAL 64

/* --- Starting --- */

static bool answer_result(struct call *call, struct box *box, const struct command_order *order)
{
    struct job job;
    return job_start(&job, box, order, call->client, &call->problem) &&
           answer_json(call, 200, job_collect(&job, call->client));
}

static bool module_has_its_tier(struct call *call, struct bytes module, enum mayfly_tier tier)
{
    if (tier == MAYFLY_TIER_WASM)
        return field_required(module.size, "module_base64", &call->problem);
    return !module.size || refuse(&call->problem, INVALID_REQUEST, "module_base64",
                                  "module_base64 is only for the wasm tier");
}

/* The wasm tier starts empty, so a job brings its program, and it is put where `cmd` looks. */
static bool bring_module(struct call *call, struct bytes module,
                         const struct mayfly_command *command)
{
    const char *program = command->argv[0], *directory = command->directory;
    bool is_under = directory && *directory && program[0] != '/';
    char *path;
    if (asprintf(&path, "%s%s%s", is_under ? directory : "", is_under ? "/" : "", program) < 0)
        abort();
    mayfly_file *file;
    int error = mayfly_file_open(call->box->sandbox, path, MAYFLY_WRITE, 0755, &file);
    free(path);
    if (!error) {
        int unwritten = mayfly_file_write(file, module.data, module.size);
        int unclosed = mayfly_file_close(file);
        error = unwritten ? unwritten : unclosed;
    }
    return !error || (!box_is_to_blame(call->box, &call->problem) &&
                      refuse(&call->problem, FILE_ERROR, "cmd", "%s", mayfly_error()));
}

bool run_job(struct call *call)
{
    static const struct field module_fields[] = {{"module", BYTES | OR_BASE64, 0, NULL}, {0}};
    struct sandbox_order sandbox = SANDBOX_ORDER;
    struct command_order command = command_order_for(MAYFLY_PROGRAM);
    struct bytes module = {0};
    sandbox.ttl_ms = config.ceilings.ttl_ms;
    if (!call_read(call, {program_fields, &command}, {terminal_size_fields, &command},
                   {limit_fields, &command}, {machine_fields, &sandbox},
                   {module_fields, &module}) ||
        !command_order_settle(&command, &call->problem))
        return false;
    choose_tier_for(command.command.argv[0], &sandbox.options);
    if (!sandbox_order_settle(&sandbox, &call->scratch, &call->problem) ||
        !module_has_its_tier(call, module, sandbox.options.tier) ||
        !(call->box = box_create(&sandbox, false, call->client, &call->problem)))
        return false;
    bool answered = (!module.size || bring_module(call, module, &command.command)) &&
                    answer_result(call, call->box, &command);
    box_end(call->box, mayfly_alive(call->box->sandbox) ? FINISHED : DIED);
    return answered;
}

static bool start(struct call *call, struct command_order *order)
{
    if (!command_order_settle(order, &call->problem) || !admission_is_open(&call->problem))
        return false;
    if (!order->stream && !order->detach)
        return answer_result(call, call->box, order);
    struct exec *exec = exec_start(call->box, order, call->client, &call->problem);
    if (!exec)
        return false;
    if (order->stream)
        return answer_events(call, exec, 0);
    answer_json(call, 201, json_pack("{s:s}", "id", exec->id));
    exec_release(exec);
    return true;
}

bool start_program(struct call *call)
{
    struct command_order order = command_order_for(MAYFLY_PROGRAM);
    return call_read(call, {program_fields, &order}, {terminal_size_fields, &order},
                     {limit_fields, &order}, {delivery_fields, &order},
                     {open_stdin_fields, &order}) &&
           start(call, &order);
}

bool start_shell(struct call *call)
{
    struct command_order order = command_order_for(MAYFLY_SHELL);
    return call_read(call, {session_fields, &order}, {limit_fields, &order},
                     {delivery_fields, &order}) &&
           start(call, &order);
}

bool start_code(struct call *call)
{
    struct command_order order = command_order_for(MAYFLY_PYTHON);
    return call_read(call, {session_fields, &order}, {language_fields, &order},
                     {limit_fields, &order}, {delivery_fields, &order}) &&
           start(call, &order);
}

/* --- As it runs --- */

bool list_execs(struct call *call)
{
    return call_takes_nothing(call) &&
           answer_json(call, 200, json_pack("{s:o}", "execs", execs_describe(call->box)));
}

static struct exec *named_exec(struct call *call)
{
    return exec_find(call->box, call->item, &call->problem);
}

static bool release_and_answer(struct call *call, struct exec *exec, bool done)
{
    exec_release(exec);
    return done && answer_json(call, 204, NULL);
}

static const char *take_sequence_number(const char *value, void *field)
{
    size_t digits = strspn(value, "0123456789");
    *(uint64_t *)field = strtoull(value, NULL, 10);
    return digits > 0 && !value[digits] ? NULL : "the seq of the last event that you have, or 0";
}

bool get_events(struct call *call)
{
    static const struct field fields[] = {{"after", SCALAR, 0, take_sequence_number}, {0}};
    uint64_t after = 0;
    struct exec *exec = call_read(call, {fields, &after}) ? named_exec(call) : NULL;
    return exec && answer_events(call, exec, after);
}

struct feeding {
    struct exec *exec;
    bool close;
};

static bool feed(struct call *call, const char *data, size_t size)
{
    struct feeding *feeding = call->sink.state;
    return exec_write(feeding->exec, data, size, call->client, &call->problem);
}

static bool finish_feeding(struct call *call)
{
    struct feeding *feeding = call->sink.state;
    if (feeding->close)
        exec_close_stdin(feeding->exec);
    return answer_json(call, 204, NULL);
}

static void free_feeding(void *feeding)
{
    exec_release(((struct feeding *)feeding)->exec);
}

bool write_stdin(struct call *call)
{
    static const struct field fields[] = {{"close", SCALAR, 0, take_switch}, {0}};
    struct feeding *feeding = scratch_take(&call->scratch, sizeof(*feeding));
    if (!call_read(call, {fields, &feeding->close}) || !(feeding->exec = named_exec(call)))
        return false;
    call->sink = (struct sink){feeding, feed, finish_feeding, free_feeding};
    return true;
}

static const char *take_signal(const char *value, void *field)
{
    uint32_t *number = field;
    if (take_count(value, number)) {
        value += strncasecmp(value, "SIG", 3) ? 0 : 3;
        for (*number = LARGEST_SIGNAL; *number > 0; --*number) {
            if (sigabbrev_np((int)*number) && strcasecmp(value, sigabbrev_np((int)*number)) == 0)
                break;
        }
    }
    return *number >= 1 && *number <= LARGEST_SIGNAL ? NULL : "a name such as SIGTERM, or 1 to 64";
}

bool signal_exec(struct call *call)
{
    static const struct field fields[] = {{"signal", SCALAR, 0, take_signal}, {0}};
    uint32_t signal = 0;
    if (!call_read(call, {fields, &signal}) || !field_required(signal, "signal", &call->problem))
        return false;
    struct exec *exec = named_exec(call);
    return exec && release_and_answer(call, exec, exec_signal(exec, (int)signal, &call->problem));
}

bool resize_exec(struct call *call)
{
    struct command_order order = {0};
    const struct mayfly_command *size = &order.command;
    if (!call_read(call, {terminal_size_fields, &order}) ||
        !field_required(size->rows, "rows", &call->problem) ||
        !field_required(size->columns, "columns", &call->problem))
        return false;
    struct exec *exec = named_exec(call);
    return exec && release_and_answer(call, exec,
                                      exec_resize(exec, size->rows, size->columns, &call->problem));
}

bool delete_exec(struct call *call)
{
    struct exec *exec = call_takes_nothing(call) ? named_exec(call) : NULL;
    if (exec)
        exec_forget(exec);
    return exec && release_and_answer(call, exec, true);
}
