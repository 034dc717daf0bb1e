/* What a bug report needs to say of a host, and nothing that says whose it is. */
#ifndef MAYFLY_CLI_HOST_FACTS_H
#define MAYFLY_CLI_HOST_FACTS_H

#include <jansson.h>

/* A new object. Each value is a string, a number, or an object of strings. */
json_t *host_facts(void);

/* A new string: one printable line, with the user's directories replaced by names for them. */
char *fit_for_public(const char *text);

#endif
