/* Clones that have run nothing yet. One leaves the pool once, and there is no way back in. */
#ifndef MAYFLY_SERVE_POOL_H
#define MAYFLY_SERVE_POOL_H

#include "mayfly.h"

/* Gives a ready clone, or NULL. */
mayfly_sandbox *pool_take(const struct mayfly_options *options);

/* Has clones like this made in the background. */
void pool_stock(const struct mayfly_options *options);

/* The pool has only the places that nobody else wants. This gives them back, or fills them. */
void pool_tend(void);

unsigned pool_count(void);

#endif
