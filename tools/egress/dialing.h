/* From a guest's request to a connection, or to a refusal. */
#ifndef MAYFLY_EGRESS_DIALING_H
#define MAYFLY_EGRESS_DIALING_H

#include "policy.h"
#include "waits.h"

void dialing_prepare(const struct policy *policy);
void dialing_begin(const struct dial *dial);
void dialing_add_waits(struct waits *waits);

#endif
