/* The OCI platform. The runtime has made the root, and mayfly-oci hands over streams. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cgroup_kind.h"
#include "furnish.h"
#include "gvisor.h"
#include "image.h"
#include "packet.h"
#include "platform.h"
#include "privilege.h"

static struct listener *listeners;

/* When mayfly-oci hangs up, the sandbox is over. */
static void take_stream(struct watch *watch)
{
    uint32_t port;
    int stream;
    size_t count = 1;
    ssize_t size = packet_take(watch->fd, &port, sizeof(port), &stream, &count);
    if (size <= 0 && size != -EAGAIN)
        _exit(0);
    const struct listener *listener = listeners;
    while (count && listener && listener->port != port)
        listener = listener->next;
    if (count && listener && fcntl(stream, F_SETFL, listener->flags) == 0)
        listener->take(stream);
    else if (count)
        close(stream);
}

static struct watch monitor = {.ready = take_stream};

static int add_listener(struct listener *listener)
{
    listener->next = listeners;
    listeners = listener;
    watch_for(&monitor, EPOLLIN);
    return 0;
}

static int announce(const struct outcome *outcome)
{
    return packet_send(monitor.fd, outcome, sizeof(*outcome), NULL, 0) ? -1 : 0;
}

/* A container's cgroups are the host's, and can be had only once the runtime has made them. */
static int accept_terms(struct outcome *outcome)
{
    struct oci_terms terms;
    int roots[HIERARCHY_COUNT];
    size_t count = HIERARCHY_COUNT;
    if (packet_await(monitor.fd, &terms, sizeof(terms), roots, &count) != sizeof(terms))
        return outcome_fail(outcome, EPROTO, "init was not told its terms", NULL);
    if (terms.under_gvisor)
        return gvisor_prepare(&terms, outcome);
    return cgroups_prepare(count == 1 ? &cgroups_v2 : &cgroups_v1, roots, terms.memory_bytes,
                           outcome);
}

/* With CAP_SYS_ADMIN it needs no NO_NEW_PRIVS, which would break su and sudo. */
static int install_filter(void)
{
    struct sock_filter steps[BPF_MAXINSNS];
    int file = open(OCI_FILTER, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? -1 : read(file, steps, sizeof(steps));
    if (size < 0 || close(file) < 0)
        return -1;
    struct sock_fprog program = {size / sizeof(steps[0]), steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0);
}

static int prepare(int *spool, struct outcome *outcome)
{
    if ((monitor.fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0 ||
        install_filter() < 0)
        return outcome_fail(outcome, errno, "cannot install the seccomp filter", NULL);
    if (furnish_standard_streams("/dev/null") < 0 || furnish_root() < 0 ||
        (*spool = open(SPOOL_PATH, O_RDONLY | O_CLOEXEC)) < 0)
        return outcome_fail(outcome, errno, "cannot furnish the image", NULL);
    int error;
    if ((error = image_load(OCI_CONFIG, outcome)) || (error = accept_terms(outcome)))
        return error;
    remove(OCI_FILTER);
    remove(OCI_CONFIG);
    remove(OCI_INIT);
    remove(OCI_PARTS);
    return privilege_give_up(CAP_SYS_ADMIN, outcome);
}

const struct platform platform_oci = {prepare, add_listener, announce, NULL};
