/* What a payload may do. These return 0 or a negative errno. */
#ifndef MAYFLY_INIT_PRIVILEGE_H
#define MAYFLY_INIT_PRIVILEGE_H

#include <limits.h>

#include "messages.h"

#define MAX_GROUPS 64

struct identity {
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[MAX_GROUPS];
    char home[PATH_MAX];
};

/* No payload gets it, though init keeps it. Comes before privilege_bound(). */
void privilege_withhold(int capability);

/*
 * Leave a root that can install packages, but cannot mount, trace init or lift a limit. The first
 * is for init, and bounds what any descendant can gain. The second is for each child.
 */
int privilege_bound(struct outcome *outcome);
int privilege_reduce(struct outcome *outcome);

/* For init, once it has no more use for one. */
int privilege_give_up(int capability, struct outcome *outcome);

/* Takes "", "USER" or "USER:GROUP", each a name in the image or a number. */
int identity_find(const char *user, struct identity *identity, struct outcome *outcome);
int identity_assume(const struct identity *identity, struct outcome *outcome);

#endif
