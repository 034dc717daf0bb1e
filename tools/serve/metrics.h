/* Counts of what the server has done, for Prometheus. */
#ifndef MAYFLY_SERVE_METRICS_H
#define MAYFLY_SERVE_METRICS_H

#include "boxes.h"

enum origin {
    FROM_POOL,
    ON_DEMAND,
    BY_FORK,
    ORIGIN_COUNT
};

void metrics_count_response(unsigned status);
void metrics_count_start(enum origin origin, enum mayfly_tier tier);
void metrics_count_ending(enum ending ending);
void metrics_count_job(enum mayfly_status status, int64_t duration_ms);

/* In the text format, version 0.0.4. Free it with free(). */
char *metrics_text(void);

#endif
