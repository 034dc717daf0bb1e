/* Which handler a method and a path lead to. openapi.yaml describes each. */
#ifndef MAYFLY_SERVE_ROUTES_H
#define MAYFLY_SERVE_ROUTES_H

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

bool route_match(const char *method, const char *path, struct match *match,
                 struct problem *problem);

handler_fn get_health, get_metrics, get_info;
handler_fn create_sandbox, list_sandboxes, get_sandbox, change_sandbox, delete_sandbox,
    fork_sandbox, publish_port, save_snapshot, list_snapshots, delete_snapshot;
handler_fn run_job, start_program, start_shell, start_code, list_execs, get_events, write_stdin,
    signal_exec, resize_exec, delete_exec;
handler_fn get_file, put_file, delete_file, stat_path, list_directory;

#endif
