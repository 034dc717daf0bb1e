/* The one shape that a result has as JSON. */
#ifndef MAYFLY_TOOLS_RESULT_JSON_H
#define MAYFLY_TOOLS_RESULT_JSON_H

#include <jansson.h>

#include "mayfly.h"

/* Any bytes as a string, with U+FFFD for those that are not UTF-8. NULL gives null. */
json_t *json_text(const char *text);

/* Sets `key` likewise, and if that lost anything, KEY_base64 to the exact bytes. */
void json_set_bytes(json_t *object, const char *key, const char *data, size_t size);

json_t *result_to_json(const struct mayfly_result *result);

#endif
