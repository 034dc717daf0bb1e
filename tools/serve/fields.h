/* Reads the members of a JSON object into structures, from tables, as flags.h does for flags. */
#ifndef MAYFLY_SERVE_FIELDS_H
#define MAYFLY_SERVE_FIELDS_H

#include "flags.h"
#include "problem.h"
#include "util.h"

enum field_type {
    SCALAR,        /* a string, number or boolean, given to `take` as a person would type it */
    TEXT,          /* a string with no NUL: const char * */
    BYTES,         /* any string: struct bytes */
    LIST,          /* an array of texts: struct strings */
    SETTINGS,      /* likewise, each KEY=VALUE; or an object */
    OR_BASE64 = 8, /* added to one of those: NAME_base64 may stand for it, with its strings so */
};

struct bytes {
    const char *data;
    size_t size;
};

struct field {
    const char *name; /* NULL ends a table */
    unsigned type;
    size_t offset;
    flag_fn *take; /* for a SCALAR */
};

struct field_group {
    const struct field *fields;
    void *into;
};

/*
 * `groups` ends with an empty one. A null counts as absent, and a member in no table is refused.
 * What is read points into `scratch`.
 */
bool fields_read(json_t *object, const struct field_group *groups, struct scratch **scratch,
                 struct problem *problem);

/* Its field is a uint16_t. */
flag_fn take_short;

/* For a field that must be there. */
bool field_required(bool is_there, const char *name, struct problem *problem);

#endif
