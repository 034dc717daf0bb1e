/*
 * Values as people type them. Letter case and surrounding space never matter. Each function returns
 * NULL, or what was expected, to follow "must be".
 */
#ifndef MAYFLY_TOOLS_VALUES_H
#define MAYFLY_TOOLS_VALUES_H

#include "mayfly.h"

/* 512M, 512mb, 1.5GiB, 4096. As in Docker, every unit is a power of 1024. */
const char *parse_size(const char *text, uint64_t *bytes);

/* 500ms, 2m, 1h30m, 5.0. A bare number is seconds. */
const char *parse_duration(const char *text, uint64_t *milliseconds);

const char *parse_count(const char *text, uint32_t *count);

/* NAME=LIMIT or NAME=SOFT:HARD, where a limit is a size, "unlimited" or -1. */
const char *parse_ulimit(const char *text, struct mayfly_ulimit *ulimit);

/* What parse_ulimit() calls a resource that it gave, between spaces. */
const char *ulimit_name(int resource);

struct publication {
    char host_address[48]; /* "" for the default */
    uint16_t host_port, guest_port;
};

/* [ADDRESS:]HOSTPORT:GUESTPORT[/tcp]. The host's port may be 0 or empty, for any. */
const char *parse_publication(const char *text, struct publication *publication);

const char *parse_accel(const char *text, enum mayfly_accel *accel);
const char *parse_tier(const char *text, enum mayfly_tier *tier);
const char *parse_risk(const char *text, enum mayfly_risk *risk);

/* The usual spellings, or NULL for MAYFLY_TIER_DEFAULT and MAYFLY_RISK_UNSTATED. */
const char *tier_name(enum mayfly_tier tier);
const char *risk_name(enum mayfly_risk risk);

#endif
