/* Every route. */
#include "routes.h"

/* clang-format off */
const struct route routes[] = {
    {"GET",    "/healthz",                               QUERY,  get_health},
    {"GET",    "/metrics",                               QUERY,  get_metrics},
    {"GET",    "/v1/info",                               QUERY,  get_info},
    {"POST",   "/v1/run",                                JSON,   run_job},

    {"POST",   "/v1/sandboxes",                          JSON,   create_sandbox},
    {"GET",    "/v1/sandboxes",                          QUERY,  list_sandboxes},
    {"GET",    "/v1/sandboxes/{id}",                     QUERY,  get_sandbox},
    {"PATCH",  "/v1/sandboxes/{id}",                     JSON,   change_sandbox},
    {"DELETE", "/v1/sandboxes/{id}",                     QUERY,  delete_sandbox},
    {"POST",   "/v1/sandboxes/{id}/fork",                JSON,   fork_sandbox},
    {"POST",   "/v1/sandboxes/{id}/ports",               JSON,   publish_port},
    {"POST",   "/v1/sandboxes/{id}/snapshot",            JSON,   save_snapshot},
    {"GET",    "/v1/snapshots",                          QUERY,  list_snapshots},
    {"DELETE", "/v1/snapshots/{name}",                   QUERY,  delete_snapshot},

    {"POST",   "/v1/sandboxes/{id}/exec",                JSON,   start_program},
    {"POST",   "/v1/sandboxes/{id}/shell",               JSON,   start_shell},
    {"POST",   "/v1/sandboxes/{id}/code",                JSON,   start_code},
    {"GET",    "/v1/sandboxes/{id}/execs",               QUERY,  list_execs},
    {"DELETE", "/v1/sandboxes/{id}/execs/{exec}",        QUERY,  delete_exec},
    {"GET",    "/v1/sandboxes/{id}/execs/{exec}/events", QUERY,  get_events},
    {"POST",   "/v1/sandboxes/{id}/execs/{exec}/stdin",  UPLOAD, write_stdin},
    {"POST",   "/v1/sandboxes/{id}/execs/{exec}/signal", JSON,   signal_exec},
    {"POST",   "/v1/sandboxes/{id}/execs/{exec}/resize", JSON,   resize_exec},

    {"GET",    "/v1/sandboxes/{id}/files",               QUERY,  get_file},
    {"PUT",    "/v1/sandboxes/{id}/files",               UPLOAD, put_file},
    {"DELETE", "/v1/sandboxes/{id}/files",               QUERY,  delete_file},
    {"GET",    "/v1/sandboxes/{id}/stat",                QUERY,  stat_path},
    {"GET",    "/v1/sandboxes/{id}/list",                QUERY,  list_directory},
    {0},
};
/* clang-format on */
