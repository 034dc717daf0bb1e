/* Encodes and decodes the bodies of frames. Each pair of functions is one message's layout. */
#include "messages.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_ERRNO  133
#define LARGEST_SIGNAL 64

void put_hello(struct channel *channel, const struct hello *hello)
{
    struct byte_queue *body = channel_begin(channel, FRAME_HELLO);
    wire_put_u64(body, hello->epoch);
    wire_put_u64(body, hello->time_ns);
    queue_append(body, hello->seed, sizeof(hello->seed));
    channel_end(channel);
}

bool get_hello(struct wire_reader body, struct hello *hello)
{
    hello->epoch = wire_get_u64(&body);
    hello->time_ns = wire_get_u64(&body);
    const uint8_t *seed = wire_get_bytes(&body, sizeof(hello->seed));
    if (seed)
        memcpy(hello->seed, seed, sizeof(hello->seed));
    return !body.failed;
}

int outcome_fail(struct outcome *outcome, int code, const char *subject, const char *reason)
{
    /* Of a path too long to show, the end says more than the start. */
    size_t length = strlen(subject);
    size_t skipped = length > 600 ? length - 600 : 0;
    outcome->code = code;
    snprintf(outcome->text, sizeof(outcome->text), "%s%.600s: %.150s", skipped ? "..." : "",
             subject + skipped, reason ? reason : strerror(code));
    return -code;
}

void put_done(struct channel *channel, const struct outcome *outcome)
{
    struct byte_queue *body = channel_begin(channel, FRAME_DONE);
    wire_put_u32(body, outcome->code);
    wire_put_string(body, outcome->text);
    channel_end(channel);
}

bool get_done(struct wire_reader body, struct outcome *outcome)
{
    uint32_t code = wire_get_u32(&body);
    const char *text = wire_get_string(&body);
    if (body.failed || code > LARGEST_ERRNO)
        return false;
    outcome->code = (int)code;
    snprintf(outcome->text, sizeof(outcome->text), "%s",
             code && !*text ? strerror((int)code) : text);
    return true;
}

static void put_strings(struct byte_queue *body, const char *const *strings)
{
    uint32_t count = 0;
    while (strings && strings[count])
        count++;
    wire_put_u32(body, count);
    for (uint32_t i = 0; i < count; i++)
        wire_put_string(body, strings[i]);
}

static const char *const *get_strings(struct wire_reader *body)
{
    /* A string takes at least five bytes, so the body's size bounds the allocation. */
    uint32_t count = wire_get_u32(body);
    const char **strings = count <= body->size / 5 ? calloc(count + 1, sizeof(*strings)) : NULL;
    if (!strings)
        body->failed = true;
    for (uint32_t i = 0; strings && i < count; i++)
        strings[i] = wire_get_string(body);
    return strings;
}

void put_command(struct channel *channel, const struct command *command)
{
    struct byte_queue *body = channel_begin(channel, FRAME_COMMAND);
    wire_put_u32(body, command->language);
    wire_put_u32(body, command->flags);
    wire_put_u32(body, command->rows);
    wire_put_u32(body, command->columns);
    wire_put_u64(body, command->timeout_ms);
    wire_put_u64(body, command->cpu_time_ms);
    wire_put_u64(body, command->memory_bytes);
    wire_put_u64(body, command->max_output_bytes);
    wire_put_u32(body, command->pids);
    wire_put_u32(body, command->ulimit_count);
    for (uint32_t i = 0; i < command->ulimit_count; i++) {
        wire_put_u32(body, command->ulimits[i].resource);
        wire_put_u64(body, command->ulimits[i].soft);
        wire_put_u64(body, command->ulimits[i].hard);
    }
    wire_put_string(body, command->user);
    wire_put_string(body, command->directory);
    wire_put_string(body, command->session);
    wire_put_string(body, command->code);
    put_strings(body, command->argv);
    put_strings(body, command->env);
    channel_end(channel);
}

bool get_command(struct wire_reader body, struct command *command)
{
    *command = (struct command){0};
    command->language = wire_get_u32(&body);
    command->flags = wire_get_u32(&body);
    command->rows = wire_get_u32(&body);
    command->columns = wire_get_u32(&body);
    command->timeout_ms = wire_get_u64(&body);
    command->cpu_time_ms = wire_get_u64(&body);
    command->memory_bytes = wire_get_u64(&body);
    command->max_output_bytes = wire_get_u64(&body);
    command->pids = wire_get_u32(&body);
    command->ulimit_count = wire_get_u32(&body);
    if (command->language > LANGUAGE_PYTHON || command->ulimit_count > MAX_ULIMITS)
        return false;
    for (uint32_t i = 0; i < command->ulimit_count; i++) {
        command->ulimits[i].resource = wire_get_u32(&body);
        command->ulimits[i].soft = wire_get_u64(&body);
        command->ulimits[i].hard = wire_get_u64(&body);
    }
    command->user = wire_get_string(&body);
    command->directory = wire_get_string(&body);
    command->session = wire_get_string(&body);
    command->code = wire_get_string(&body);
    command->argv = get_strings(&body);
    command->env = get_strings(&body);
    return !body.failed && command->argv &&
           (command->language != LANGUAGE_PROGRAM || command->argv[0]);
}

void command_free(struct command *command)
{
    free((void *)command->argv);
    free((void *)command->env);
}

void put_verdict(struct channel *channel, const struct verdict *verdict)
{
    struct byte_queue *body = channel_begin(channel, FRAME_VERDICT);
    wire_put_u32(body, verdict->ending);
    wire_put_u32(body, verdict->code);
    wire_put_u64(body, verdict->output_bytes[0]);
    wire_put_u64(body, verdict->output_bytes[1]);
    wire_put_u64(body, verdict->wall_ms);
    wire_put_u64(body, verdict->cpu_ms);
    wire_put_u64(body, verdict->peak_memory_bytes);
    wire_put_u32(body, verdict->session_ended);
    wire_put_string(body, verdict->message);
    channel_end(channel);
}

static bool code_fits_ending(uint32_t code, uint32_t ending)
{
    if (ending == ENDED_BY_EXIT)
        return code <= 255;
    if (ending == NEVER_STARTED)
        return code >= 125 && code <= 127;
    return ending < NEVER_STARTED && code >= 1 && code <= LARGEST_SIGNAL;
}

/* Counts stay within what JSON readers hold exactly. */
static uint64_t get_count(struct wire_reader *body)
{
    uint64_t count = wire_get_u64(body);
    if (count >= UINT64_C(1) << 53)
        body->failed = true;
    return count;
}

bool get_verdict(struct wire_reader body, struct verdict *verdict)
{
    verdict->ending = wire_get_u32(&body);
    verdict->code = wire_get_u32(&body);
    verdict->output_bytes[0] = get_count(&body);
    verdict->output_bytes[1] = get_count(&body);
    verdict->wall_ms = get_count(&body);
    verdict->cpu_ms = get_count(&body);
    verdict->peak_memory_bytes = get_count(&body);
    verdict->session_ended = wire_get_u32(&body);
    verdict->message = wire_get_string(&body);
    return !body.failed && code_fits_ending(verdict->code, verdict->ending);
}

void put_file_request(struct channel *channel, const struct file_request *request)
{
    struct byte_queue *body = channel_begin(channel, FRAME_FILE);
    wire_put_u32(body, request->operation);
    wire_put_u32(body, request->permissions);
    wire_put_string(body, request->path);
    wire_put_string(body, request->name);
    channel_end(channel);
}

bool get_file_request(struct wire_reader body, struct file_request *request)
{
    request->operation = wire_get_u32(&body);
    request->permissions = wire_get_u32(&body);
    request->path = wire_get_string(&body);
    request->name = wire_get_string(&body);
    return !body.failed && request->operation <= FILE_TREE_OUT;
}

void put_entry(struct channel *channel, const struct entry *entry)
{
    struct byte_queue *body = channel_begin(channel, FRAME_ENTRY);
    wire_put_u32(body, entry->mode);
    wire_put_u32(body, entry->uid);
    wire_put_u32(body, entry->gid);
    wire_put_u64(body, entry->size);
    wire_put_u64(body, entry->modified_ns);
    wire_put_string(body, entry->name);
    wire_put_string(body, entry->link_target);
    channel_end(channel);
}

static bool is_one_component(const char *name)
{
    return name[0] && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

bool get_entry(struct wire_reader body, struct entry *entry)
{
    entry->mode = wire_get_u32(&body);
    entry->uid = wire_get_u32(&body);
    entry->gid = wire_get_u32(&body);
    entry->size = wire_get_u64(&body);
    entry->modified_ns = (int64_t)wire_get_u64(&body);
    entry->name = wire_get_string(&body);
    entry->link_target = wire_get_string(&body);
    return !body.failed && is_one_component(entry->name) && strlen(entry->link_target) < PATH_MAX;
}
