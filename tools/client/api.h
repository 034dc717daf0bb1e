/* Requests to `mayfly serve`. Functions return 0, or an exit status once the cause has been said.
 */
#ifndef MAYFLY_CLIENT_API_H
#define MAYFLY_CLIENT_API_H

#include <jansson.h>
#include <stdbool.h>

#include "flags.h"

#define SANDBOX_ROUTE_SIZE 64

/* Gives a piece of a successful answer's body to whoever asked. */
typedef int receiver_fn(void *context, const char *data, size_t size);

struct request {
    const char *method;
    const char *base;         /* as api_find_sandbox() gives it, or NULL */
    const char *route;        /* follows that */
    const char *const *query; /* names and values in turn, ending with NULL */

    /* At most one of these three is the body. The request takes ownership of the first. */
    json_t *json;
    FILE *file;
    const char *data;
    size_t size;

    receiver_fn *receive; /* if NULL, the answer is parsed into `answer`, which the caller frees */
    void *context;
    json_t *answer;

    /* An error with this code, or any for "", is not said. It sets `excused`, and is a success. */
    const char *excuse;
    bool excused;
};

int api_send(struct request *request);

/* Takes flags, which may follow other words, and --socket. Returns -1 to go on, as flags_parse().
 */
int api_parse_flags(char ***argv, const char *usage, const struct flag_group *groups,
                    struct strings *words);

/* By its id, its name or the start of its id. With `missing`, that there is none is no failure. */
int api_find_sandbox(const char *name, char route[SANDBOX_ROUTE_SIZE], bool *missing);

/* Whether it could name a sandbox or a snapshot, and so can go in a route as it is. */
bool can_be_a_name(const char *text);

/* "" if the member is not a string. */
const char *text_of(const json_t *object, const char *key);

#endif
