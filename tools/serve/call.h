/* One request and its answer, as a route's handler sees them. It runs on a thread of its own. */
#ifndef MAYFLY_SERVE_CALL_H
#define MAYFLY_SERVE_CALL_H

#include <sys/types.h>

#include "clients.h"
#include "fields.h"

struct call;

/* Where a raw body goes, piece by piece. Each may block, which holds up the sender. */
struct sink {
    void *state;
    bool (*write)(struct call *call, const char *data, size_t size);
    bool (*finish)(struct call *call); /* answers */
    void (*free)(void *state);
};

/* Where a streamed answer comes from. `read` gives a size, 0 at the end, or -1 to break it off. */
struct source {
    void *state;
    ssize_t (*read)(void *state, char *data, size_t size);
    void (*free)(void *state);
    bool patient; /* the client may stop reading for as long as it likes */
};

struct call {
    struct client *client;
    struct box *box;  /* held, if the path names a sandbox */
    const char *item; /* the exec or snapshot that the path names */
    json_t *fields;   /* the JSON body if the route takes one, and otherwise the query */
    struct scratch *scratch;
    struct problem problem;
    struct sink sink;

    unsigned status;
    const char *content_type;
    char *text; /* the whole answer, unless there is a source */
    struct source source;
};

/* Each answers and returns true, or sets the problem and returns false. */
typedef bool handler_fn(struct call *call);

/* `call_read(call, {fields, &into}, ...)` */
#define call_read(call, ...)                                                                       \
    fields_read((call)->fields, (struct field_group[]){__VA_ARGS__, {0}}, &(call)->scratch,        \
                &(call)->problem)

bool call_takes_nothing(struct call *call);

/* These take ownership of what they are given, and return true. NULL is an answer with no body. */
bool answer_json(struct call *call, unsigned status, json_t *body);
bool answer_text(struct call *call, const char *content_type, char *text);
bool answer_stream(struct call *call, const char *content_type, struct source source);

/* One line, with its newline. Takes ownership of `value`. Free it with free(). */
char *json_line(json_t *value);

#endif
