/* What a request asks of a sandbox and of a command, checked and held under the ceilings. */
#ifndef MAYFLY_SERVE_ORDERS_H
#define MAYFLY_SERVE_ORDERS_H

#include "config.h"
#include "fields.h"
#include "settings.h"

struct sandbox_order {
    struct mayfly_options options;
    struct strings allow;
    const char *name;
    uint64_t ttl_ms; /* 0 is for ever */
};

struct command_order {
    struct mayfly_command command;
    struct strings argv, env, ulimit_settings;
    struct ulimits ulimits;
    struct bytes input;
    const char *language;
    bool stream, detach;
    bool has_usual_pids; /* the request named no limit */
};

#define SANDBOX_ORDER                                                                              \
    ((struct sandbox_order){.options.size = sizeof(struct mayfly_options), .ttl_ms = UNSET})

/* The route says which language: a program, the shell, or any other for code. */
struct command_order command_order_for(enum mayfly_language language);

/* Into a struct sandbox_order. */
extern const struct field machine_fields[], name_fields[], ttl_fields[];

/* Into a struct command_order. */
extern const struct field limit_fields[], program_fields[], session_fields[], language_fields[],
    delivery_fields[], open_stdin_fields[], terminal_size_fields[];

/* Once the fields are in, these fill in the defaults and refuse what cannot be had. */
bool sandbox_order_settle(struct sandbox_order *order, struct scratch **scratch,
                          struct problem *problem);
bool command_order_settle(struct command_order *order, struct problem *problem);

/* Of a sandbox, an image or a snapshot. NULL passes. */
bool name_is_sound(const char *name, const char *field, struct problem *problem);

/* Settles the time to live of a sandbox that has already lived for `age_ms`. */
bool ttl_settle(uint64_t *ttl_ms, uint64_t age_ms, struct problem *problem);

/* A snapshot's shape is known only once it has started. */
bool snapshot_fits(const struct mayfly_footprint *footprint, struct problem *problem);

#endif
