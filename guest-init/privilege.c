/* Drops capabilities, and becomes a user. */
#include "privilege.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HAS(capability) (UINT64_C(1) << (capability))

/* Docker's defaults, less MKNOD: with that, a payload could open the disks. */
#define KEPT_CAPABILITIES                                                                          \
    (HAS(CAP_CHOWN) | HAS(CAP_DAC_OVERRIDE) | HAS(CAP_FOWNER) | HAS(CAP_FSETID) | HAS(CAP_KILL) |  \
     HAS(CAP_SETGID) | HAS(CAP_SETUID) | HAS(CAP_SETPCAP) | HAS(CAP_NET_BIND_SERVICE) |            \
     HAS(CAP_NET_RAW) | HAS(CAP_SYS_CHROOT) | HAS(CAP_AUDIT_WRITE) | HAS(CAP_SETFCAP))

static uint64_t for_payloads = KEPT_CAPABILITIES;

void privilege_withhold(int capability)
{
    for_payloads &= ~HAS(capability);
}

int privilege_bound(struct outcome *outcome)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++) {
        if (!(for_payloads & HAS(capability)) && prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return outcome_fail(outcome, errno, "cannot bound capabilities", NULL);
    }

    /* Root may change the rlimits of any process whose IDs all match its own. Ours now do not. */
    const gid_t unused_group = 65533;
    if (setresgid(0, 0, unused_group) < 0)
        return outcome_fail(outcome, errno, "cannot set init apart", NULL);
    return 0;
}

/* A runtime may have withheld some from init itself. */
static int keep_at_most(uint32_t wanted, struct outcome *outcome)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, held);
    uint32_t kept = wanted & held[0].permitted;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept},
    };
    if (syscall(SYS_capset, &header, sets) < 0)
        return outcome_fail(outcome, errno, "cannot drop capabilities", NULL);
    return 0;
}

int privilege_reduce(struct outcome *outcome)
{
    return keep_at_most(for_payloads, outcome);
}

int privilege_give_up(int capability, struct outcome *outcome)
{
    return keep_at_most(~HAS(capability), outcome);
}

static bool parse_id(const char *text, uint32_t *id)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *id = number;
    return *text >= '0' && *text <= '9' && !*end && number < UINT32_MAX;
}

/* As in Docker, a number need not be in /etc/passwd, and its group is then root's. */
static int find_user(const char *name, struct identity *identity, struct outcome *outcome)
{
    bool numeric = parse_id(name, &identity->uid);
    const struct passwd *entry = numeric ? getpwuid(identity->uid) : getpwnam(name);
    if (!entry && strcmp(name, "root") == 0)
        identity->uid = 0;
    else if (!entry && !numeric)
        return outcome_fail(outcome, ENOENT, name, "there is no such user in the sandbox");

    snprintf(identity->home, sizeof(identity->home), "%s", entry ? entry->pw_dir : "/");
    if (entry) {
        identity->uid = entry->pw_uid;
        identity->gid = entry->pw_gid;
        identity->group_count = MAX_GROUPS;
        if (entry->pw_uid == 0 || getgrouplist(entry->pw_name, entry->pw_gid, identity->groups,
                                               &identity->group_count) < 0)
            identity->group_count = 0;
    }
    return 0;
}

static int find_group(const char *name, struct identity *identity, struct outcome *outcome)
{
    identity->group_count = 0;
    if (parse_id(name, &identity->gid))
        return 0;
    const struct group *entry = getgrnam(name);
    if (!entry)
        return outcome_fail(outcome, ENOENT, name, "there is no such group in the sandbox");
    identity->gid = entry->gr_gid;
    return 0;
}

int identity_find(const char *user, struct identity *identity, struct outcome *outcome)
{
    char name[256];
    size_t length = strcspn(user, ":");
    snprintf(name, sizeof(name), "%.*s", (int)length, user);
    identity->gid = 0;
    identity->group_count = 0;
    int error = find_user(length ? name : "0", identity, outcome);
    return error || !user[length] ? error : find_group(user + length + 1, identity, outcome);
}

/* Not libc's wrappers: they consult a thread list that a raw clone leaves stale. */
int identity_assume(const struct identity *identity, struct outcome *outcome)
{
    if (syscall(SYS_setgroups, identity->group_count, identity->groups) < 0 ||
        syscall(SYS_setresgid, identity->gid, identity->gid, identity->gid) < 0 ||
        syscall(SYS_setresuid, identity->uid, identity->uid, identity->uid) < 0)
        return outcome_fail(outcome, errno, "cannot become the user", NULL);
    return 0;
}
