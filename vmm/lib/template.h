/* Templates: guests that have just booted and run nothing, kept so that they can be cloned. */
#ifndef MAYFLY_LIB_TEMPLATE_H
#define MAYFLY_LIB_TEMPLATE_H

#include "sandbox.h"

/* Builds the template first if it is missing, stale or damaged. As sandbox_new() on failure. */
int template_clone(const struct shape *shape, const char *image_name, int image,
                   mayfly_sandbox **sandbox);

#endif
