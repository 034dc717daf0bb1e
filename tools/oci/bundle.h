/* The directory that the runtime is given. It exists only in this process's mount namespace. */
#ifndef MAYFLY_OCI_BUNDLE_H
#define MAYFLY_OCI_BUNDLE_H

#include "plan.h"

#define ROOT_NAME "root"

int bundle_make(const struct plan *plan);

#endif
