/* The one shape that a result has as JSON. */
#ifndef MAYFLY_TOOLS_RESULT_JSON_H
#define MAYFLY_TOOLS_RESULT_JSON_H

#include <jansson.h>

#include "mayfly.h"

/* Any bytes as a string, with U+FFFD for those that are not UTF-8. NULL gives null. */
json_t *json_text(const char *text);

/* Sets `key` likewise, and if that lost anything, KEY_base64 to the exact bytes. */
void json_set_bytes(json_t *object, const char *key, const char *data, size_t size);

/* The reverse: a new string, which may hold any bytes, or NULL. */
json_t *json_get_bytes(const json_t *object, const char *key);

/* The second gives a string that may hold any bytes, or NULL if `text` is not base64. */
json_t *json_base64(const char *data, size_t size);
json_t *json_from_base64(const json_t *text);

const char *status_name(enum mayfly_status status);
json_t *connections_to_json(const struct mayfly_connection *first);
json_t *result_to_json(const struct mayfly_result *result);

#endif
