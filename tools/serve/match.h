/* Which handler a method and a path lead to. */
#ifndef MAYFLY_SERVE_MATCH_H
#define MAYFLY_SERVE_MATCH_H

#include "call.h"

struct route {
    const char *method;
    const char *path;
    enum {
        QUERY,  /* its fields are in the query */
        JSON,   /* they are the body */
        UPLOAD, /* they are in the query. The handler runs before the body comes, and sets a sink */
    } takes;
    handler_fn *handle;
};

#define SEGMENT_SIZE 128
#define METHODS_SIZE 40

struct match {
    const struct route *route;
    char sandbox[SEGMENT_SIZE], item[SEGMENT_SIZE]; /* "" if the path has none */
    char methods[METHODS_SIZE];                     /* all that the path takes */
};

/* `routes` ends with an empty one. */
bool route_match(const struct route *routes, const char *method, const char *path,
                 struct match *match, struct problem *problem);

#endif
