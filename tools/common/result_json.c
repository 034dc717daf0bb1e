/* JSON holds only text, and a command may print anything. */
#include "result_json.h"

#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

/* The length of the well-formed character at `at`, or 0 (RFC 3629, section 4). */
static size_t character_length(const unsigned char *at, size_t left)
{
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
    if (length == 0 || length > left)
        return 0;
    unsigned lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, lowest = 0x80, highest = 0xbf) {
        if (at[i] < lowest || at[i] > highest)
            return 0;
    }
    return length;
}

static json_t *with_replacements(const char *data, size_t size)
{
    char *text = malloc(size * strlen(REPLACEMENT) + 1);
    if (!text)
        return NULL;
    char *end = text;
    for (size_t at = 0; at < size;) {
        size_t length = character_length((const unsigned char *)data + at, size - at);
        end = length ? mempcpy(end, data + at, length)
                     : mempcpy(end, REPLACEMENT, strlen(REPLACEMENT));
        at += length ? length : 1;
    }
    json_t *string = json_stringn_nocheck(text, end - text);
    free(text);
    return string;
}

json_t *json_base64(const char *data, size_t size)
{
    char *text = malloc(BASE64_ENCODE_RAW_LENGTH(size) + 1);
    if (!text)
        return NULL;
    base64_encode_raw(text, size, (const uint8_t *)data);
    json_t *string = json_stringn_nocheck(text, BASE64_ENCODE_RAW_LENGTH(size));
    free(text);
    return string;
}

json_t *json_from_base64(const json_t *text)
{
    size_t length = json_string_length(text), size;
    uint8_t *bytes = json_is_string(text) ? malloc(BASE64_DECODE_LENGTH(length) + 1) : NULL;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    bool sound = bytes &&
                 base64_decode_update(&decoder, &size, bytes, length, json_string_value(text)) &&
                 base64_decode_final(&decoder);
    json_t *string = sound ? json_stringn_nocheck((const char *)bytes, size) : NULL;
    free(bytes);
    return string;
}

json_t *json_text(const char *text)
{
    return text ? with_replacements(text, strlen(text)) : json_null();
}

void json_set_bytes(json_t *object, const char *key, const char *data, size_t size)
{
    if (!data) {
        data = "";
        size = 0;
    }
    json_t *exact = json_stringn(data, size);
    json_object_set_new(object, key, exact ? exact : with_replacements(data, size));
    if (!exact) {
        char exact_key[64];
        snprintf(exact_key, sizeof(exact_key), "%s_base64", key);
        json_object_set_new(object, exact_key, json_base64(data, size));
    }
}

json_t *json_get_bytes(const json_t *object, const char *key)
{
    char exact_key[64];
    snprintf(exact_key, sizeof(exact_key), "%s_base64", key);
    json_t *exact = json_object_get(object, exact_key), *text = json_object_get(object, key);
    return exact ? json_from_base64(exact) : json_is_string(text) ? json_incref(text) : NULL;
}

static void set_output(json_t *object, const char *name, const struct mayfly_output *output)
{
    char key[32];
    json_set_bytes(object, name, output->data, output->size);
    snprintf(key, sizeof(key), "%s_bytes", name);
    json_object_set_new(object, key, json_integer((json_int_t)output->total_bytes));
    snprintf(key, sizeof(key), "%s_truncated", name);
    json_object_set_new(object, key, json_boolean(output->truncated));
}

json_t *connections_to_json(const struct mayfly_connection *first)
{
    json_t *list = json_array();
    for (const struct mayfly_connection *each = first; each; each = each->next)
        json_array_append_new(
            list,
            json_pack("{s:o, s:o, s:o, s:o, s:I, s:I}", "destination", json_text(each->destination),
                      "address", json_text(each->address), "verdict", json_text(each->verdict),
                      "reason", json_text(each->reason), "bytes_sent", (json_int_t)each->bytes_sent,
                      "bytes_received", (json_int_t)each->bytes_received));
    return list;
}

const char *status_name(enum mayfly_status status)
{
    static const char *const statuses[] = {
        [MAYFLY_EXITED] = "exited", [MAYFLY_SIGNALED] = "signaled", [MAYFLY_TIMEOUT] = "timeout",
        [MAYFLY_OOM] = "oom",       [MAYFLY_ERROR] = "error",
    };
    return statuses[status];
}

json_t *result_to_json(const struct mayfly_result *result)
{
    json_t *object = json_pack("{s:s, s:i, s:o}", "status", status_name(result->status),
                               "exit_code", result->exit_code, "signal",
                               result->signal ? json_integer(result->signal) : json_null());
    set_output(object, "stdout", &result->out);
    set_output(object, "stderr", &result->err);
    json_object_set_new(object, "wall_ms", json_integer((json_int_t)result->wall_ms));
    json_object_set_new(object, "cpu_ms", json_integer((json_int_t)result->cpu_ms));
    json_object_set_new(object, "peak_memory_bytes",
                        json_integer((json_int_t)result->peak_memory_bytes));
    json_object_set_new(object, "isolation", json_text(result->isolation));
    json_object_set_new(object, "message", json_text(result->message));
    json_object_set_new(object, "console", json_text(result->console));
    json_object_set_new(object, "connections", connections_to_json(result->connections));
    json_object_set_new(object, "connections_dropped",
                        json_integer((json_int_t)result->connections_dropped));
    return object;
}
