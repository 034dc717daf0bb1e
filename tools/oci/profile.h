/* Seccomp profiles, in the form of the OCI runtime specification. */
#ifndef MAYFLY_OCI_PROFILE_H
#define MAYFLY_OCI_PROFILE_H

#include <jansson.h>

json_t *profile_for_container(void);
json_t *profile_for_gvisor(void);

#endif
