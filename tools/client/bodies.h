/* Flags as a request's fields. What was not asked for is left out, for the server to choose. */
#ifndef MAYFLY_CLIENT_BODIES_H
#define MAYFLY_CLIENT_BODIES_H

#include <jansson.h>

#include "settings.h"

json_t *sandbox_body(const struct sandbox_settings *settings);
json_t *command_body(const struct command_settings *settings, char **argv);

/* These do nothing for NULL and for UNSET. */
void set_text(json_t *body, const char *key, const char *text);
void set_duration(json_t *body, const char *key, uint64_t milliseconds);

#endif
