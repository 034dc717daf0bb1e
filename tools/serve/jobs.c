/* Starts and finishes commands, and decides what of them may go in the log. */
#include "jobs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "admission.h"
#include "audit.h"
#include "metrics.h"
#include "result_json.h"
#include "say.h"

#define LONGEST_PROGRAM 80

static atomic_uint running;

unsigned jobs_running(void)
{
    return running;
}

/* --- The record. Arguments, code, variables, input and output may be secret, and stay out. --- */

/* Only as far as a name goes, in case a whole command line was given as the program. */
static json_t *program_of(const struct mayfly_command *command)
{
    if (!command->argv)
        return json_null();
    size_t length = strcspn(command->argv[0], " \t\r\n=:");
    char name[LONGEST_PROGRAM + 1];
    snprintf(name, sizeof(name), "%.*s", (int)length, command->argv[0]);
    return json_text(name);
}

static json_t *begin_record(const struct job *job, const struct mayfly_command *command,
                            const struct client *client)
{
    static const char *const kinds[] = {
        [MAYFLY_PROGRAM] = "exec", [MAYFLY_SHELL] = "shell", [MAYFLY_PYTHON] = "code"};
    char started[TIMESTAMP_SIZE];
    timestamp(started);
    json_t *facts = box_describe(job->box);
    json_t *record = json_pack(
        "{s:s, s:s, s:s, s:s, s:s, s:O, s:O, s:O, s:O, s:o}", "time", started, "job", job->id,
        "kind", job->box->listed ? kinds[command->language] : "run", "client", client->name,
        "sandbox", job->box->id, "image", json_object_get(facts, "image"), "snapshot",
        json_object_get(facts, "snapshot"), "tier", json_object_get(facts, "tier"), "risk",
        json_object_get(facts, "risk"), "program", program_of(command));
    json_decref(facts);
    return record;
}

static void finish_record(json_t *record, json_t *result)
{
    static const char *const kept[] = {
        "isolation",    "status",      "exit_code",           "signal",
        "wall_ms",      "cpu_ms",      "peak_memory_bytes",   "stdout_bytes",
        "stderr_bytes", "connections", "connections_dropped",
    };
    for (size_t i = 0; i < LENGTH(kept); i++)
        json_object_set_new(record, kept[i], json_deep_copy(json_object_get(result, kept[i])));
    audit_write(record);
}

/* --- The job --- */

bool job_start(struct job *job, struct box *box, const struct command_order *order,
               const struct client *client, struct problem *problem)
{
    *job = (struct job){.in_session = order->command.code, .started_ms = now_ms()};
    struct mayfly_command command = order->command;
    if (box->tier == MAYFLY_TIER_WASM && order->has_usual_pids)
        command.pids = 0; /* a module can start nothing, and its tier takes no such limit */
    int error = mayfly_exec_start(box->sandbox, &command, &job->exec);
    if (error == -E2BIG)
        return refuse(problem, TOO_LARGE, job->in_session ? "code" : "cmd", "%s", mayfly_error());
    if (error)
        return !box_is_to_blame(box, problem) && refuse_for_library(problem, error);
    random_id(job->id);
    job->box = box_hold(box);
    job->record = begin_record(job, &order->command, client);
    running++;
    return true;
}

json_t *job_finish(struct job *job, struct mayfly_result result)
{
    enum ending ending = job->box->ending;
    if (result.status == MAYFLY_ERROR && result.exit_code == EXIT_MAYFLY_FAILED &&
        ending != STILL_LIVE && ending != DIED)
        result.message = ending_in_words(ending);
    json_t *json = result_to_json(&result);
    if (job->in_session) {
        json_object_set_new(json, "value", json_text(result.value));
        json_object_set_new(json, "session_ended", json_boolean(result.session_ended));
    }
    finish_record(job->record, json);
    metrics_count_job(result.status, now_ms() - job->started_ms);

    mayfly_exec_free(job->exec);
    if (!mayfly_alive(job->box->sandbox))
        box_end(job->box, DIED);
    box_release(job->box);
    job->exec = NULL;
    job->box = NULL;
    running--;
    return json;
}

struct collected {
    FILE *file;
    char *data;
    size_t size;
};

static struct mayfly_result await_result(struct job *job, const struct client *client,
                                         struct collected streams[2])
{
    for (;;) {
        struct pollfd waits[] = {{mayfly_exec_fd(job->exec), POLLIN, 0}, client_hangup(client)};
        poll(waits, LENGTH(waits), -1);
        if (waits[1].revents)
            return (struct mayfly_result){.status = MAYFLY_ERROR,
                                          .exit_code = EXIT_MAYFLY_FAILED,
                                          .isolation = mayfly_isolation(job->box->sandbox),
                                          .message = "the client closed its connection"};
        struct mayfly_event event;
        if (mayfly_exec_next(job->exec, &event, 0) != 1 || event.type == MAYFLY_WRITABLE)
            continue;
        if (event.type == MAYFLY_DONE)
            return *event.result;
        FILE *stream = streams[event.type == MAYFLY_STDERR].file;
        must(fwrite(event.data, 1, event.size, stream) == event.size ? stream : NULL);
        admission_charge((int64_t)event.size);
    }
}

json_t *job_collect(struct job *job, const struct client *client)
{
    struct collected streams[2];
    for (int i = 0; i < 2; i++)
        streams[i].file = must(open_memstream(&streams[i].data, &streams[i].size));
    struct mayfly_result result = await_result(job, client, streams);

    struct mayfly_output *outputs[] = {&result.out, &result.err};
    for (int i = 0; i < 2; i++) {
        fclose(streams[i].file);
        outputs[i]->data = streams[i].data;
        outputs[i]->size = streams[i].size;
    }
    json_t *json = job_finish(job, result);
    for (int i = 0; i < 2; i++) {
        free(streams[i].data);
        admission_charge(-(int64_t)streams[i].size);
    }
    return json;
}
