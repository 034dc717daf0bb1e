/* The widest vector registers that this processor has. Each architecture has a file for it. */
#ifndef MAYFLY_WITNESS_VECTORS_H
#define MAYFLY_WITNESS_VECTORS_H

#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

#define MOST_VECTOR_BYTES 4096

/*
 * Loads every one from `in`, sets `holding`, takes naps until `released` is set, and stores them to
 * `out`. It is assembly, as a compiler would keep them in memory in between.
 */
typedef void hold_fn(const void *in, void *out, atomic_uint *holding, const atomic_uint *released,
                     const struct timespec *nap);

struct vectors {
    const char *name;
    size_t bytes;
    hold_fn *hold;
};

struct vectors widest_vectors(void);

#endif
