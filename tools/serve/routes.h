/* The routes and their handlers. openapi.yaml describes each. */
#ifndef MAYFLY_SERVE_ROUTES_H
#define MAYFLY_SERVE_ROUTES_H

#include "match.h"

extern const struct route routes[];

handler_fn get_health, get_metrics, get_info;
handler_fn create_sandbox, list_sandboxes, get_sandbox, change_sandbox, delete_sandbox,
    fork_sandbox, publish_port, save_snapshot, list_snapshots, delete_snapshot;
handler_fn run_job, start_program, start_shell, start_code, list_execs, get_events, write_stdin,
    signal_exec, resize_exec, delete_exec;
handler_fn get_file, put_file, delete_file, stat_path, list_directory;

#endif
