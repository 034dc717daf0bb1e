/* The text of /etc/hosts. The resolver could read the file itself only if it could open files. */
#ifndef MAYFLY_EGRESS_HOSTS_H
#define MAYFLY_EGRESS_HOSTS_H

#include "rule.h"

#define MAX_ADDRESSES 16

struct addresses {
    size_t count;
    struct address each[MAX_ADDRESSES];
};

/* Adds the addresses that `text` gives for a normalized name. */
void hosts_find(const char *text, const char *name, struct addresses *found);

#endif
