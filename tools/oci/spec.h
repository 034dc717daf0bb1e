/* The container, as the OCI runtime specification describes one. */
#ifndef MAYFLY_OCI_SPEC_H
#define MAYFLY_OCI_SPEC_H

#include "plan.h"

int spec_write(const struct plan *plan, const char *path);

#endif
