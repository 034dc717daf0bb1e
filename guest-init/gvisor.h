/* What init has to do for itself under gVisor. */
#ifndef MAYFLY_INIT_GVISOR_H
#define MAYFLY_INIT_GVISOR_H

#include "messages.h"
#include "oci.h"

int gvisor_prepare(const struct oci_terms *terms, struct outcome *outcome);

#endif
