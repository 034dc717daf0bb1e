/* The widest vector registers that this processor has. Each architecture has a file for it. */
#ifndef MAYFLY_WITNESS_VECTORS_H
#define MAYFLY_WITNESS_VECTORS_H

#include <stdatomic.h>
#include <stddef.h>

#define MOST_VECTOR_BYTES 4096

struct vectors {
    const char *name;
    size_t bytes;

    /*
     * Loads every one from `in`, sets `holding`, spins until `released` is set, and stores them to
     * `out`. It is assembly, so that nothing is ever kept in memory in between.
     */
    void (*hold)(const void *in, void *out, atomic_uint *holding, const atomic_uint *released);
};

struct vectors widest_vectors(void);

#endif
