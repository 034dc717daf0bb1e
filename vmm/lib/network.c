/* Starts the egress process for a sandbox that is allowed a destination or publishes a port. */
#include "network.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "descriptors.h"
#include "packet.h"
#include "paths.h"
#include "policy.h"
#include "sandbox.h"
#include "spawn.h"
#include "tier.h"

#define START_TIMEOUT_MS 60000
#define BACKLOG          128

static size_t count_of(const char *const *rules)
{
    size_t count = 0;
    while (rules && rules[count])
        count++;
    return count;
}

int network_check_rules(const char *const *rules)
{
    if (count_of(rules) > MAX_RULES)
        return fail(E2BIG, "a sandbox can have %d network rules", MAX_RULES);
    for (; rules && *rules; rules++) {
        struct rule rule;
        const char *fault = rule_parse(*rules, &rule);
        if (fault)
            return fail(EINVAL, "cannot allow \"%.300s\": %s", *rules, fault);
    }
    return 0;
}

const char *const *network_rules(const struct network *network)
{
    return network->argv && network->argv[1] ? (const char *const *)network->argv + 1 : NULL;
}

/* --- The process --- */

static void free_words(char **words)
{
    for (char **word = words; word && *word; word++)
        free(*word);
    free(words);
}

/* Only publishing tries a start again, and that has no rules either time. */
static int keep_rules(struct network *network, const char *const *rules)
{
    if (network->argv)
        return 0;
    char **argv = calloc(count_of(rules) + 2, sizeof(char *));
    bool kept = argv && (argv[0] = strdup("mayfly-egress"));
    for (size_t i = 0; kept && rules && rules[i]; i++)
        kept = (argv[i + 1] = strdup(rules[i]));
    if (!kept) {
        free_words(argv);
        return fail(ENOMEM, "there is no memory for the network's rules");
    }
    network->argv = argv;
    return 0;
}

/*
 * Sealed, as a log that shrank would fault whoever read it. One from a start that failed is
 * replaced where it lies, since a command may be reading it.
 */
static int make_log(struct network *network)
{
    SCOPED int file = memfd_create("mayfly-connections", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    const void *log = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof(*network->log)) == 0 &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        log = mmap((void *)network->log, sizeof(*network->log), PROT_READ,
                   MAP_SHARED | (network->log ? MAP_FIXED : 0), file, 0);
    if (log == MAP_FAILED)
        return fail_errno("cannot make the log of connections");
    network->log = log;
    return take_fd(&file);
}

static int launch(mayfly_sandbox *sandbox, const char *const *rules)
{
    struct network *network = &sandbox->network;
    char path[PATH_MAX];
    int error, ends[2];
    if ((error = path_in_place(MAYFLY_INSTALLED, "mayfly-egress", path)) ||
        (error = keep_rules(network, rules)))
        return error;
    SCOPED int log = make_log(network);
    if (log < 0)
        return log;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make the egress process's socket");
    network->socket = ends[0];
    SCOPED int owner = ends[1];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make the egress process's lifeline");
    network->lifeline = ends[1];
    SCOPED int lifeline = ends[0];

    const char *cgroup_path = sandbox->monitor.cgroup.path;
    SCOPED int cgroup = cgroup_path ? open(cgroup_path, O_RDONLY | O_CLOEXEC) : -1;
    if (cgroup_path && cgroup < 0)
        return fail_errno("%s", cgroup_path);
    network->process = spawn(&(struct spawn){
        .path = path,
        .argv = (const char *const *)network->argv,
        .env = (const char *[]){NULL},
        .fds = {-1, -1,
                -1, [EGRESS_OWNER_FD] = owner, [EGRESS_MONITOR_FD] = sandbox->monitor.control,
                [EGRESS_LOG_FD] = log, [EGRESS_LIFELINE_FD] = lifeline},
        .fd_count = EGRESS_LIFELINE_FD + 1,
        .cgroup = cgroup,
    });
    spawn_set_aside(&network->process);
    spawn_set_aside(&network->socket);
    spawn_set_aside(&network->lifeline);
    return network->process < 0 ? network->process : 0;
}

static int start_process(mayfly_sandbox *sandbox, const char *const *rules)
{
    int error = launch(sandbox, rules);
    if (error) {
        network_kill(&sandbox->network);
        return error;
    }
    char answer[200] = "";
    struct pollfd answered = {.fd = sandbox->network.socket, .events = POLLIN};
    TEMP_FAILURE_RETRY(poll(&answered, 1, START_TIMEOUT_MS));
    recv(answered.fd, answer, sizeof(answer) - 1, MSG_DONTWAIT);
    if (strcmp(answer, "+") == 0)
        return 0;
    return fail(EIO, "the egress process did not start: %s", *answer ? answer : "it said nothing");
}

/* Ranges for which there is no room widen the last one. */
static void add_range(struct port_range *ranges, size_t *count, struct port_range more)
{
    if (*count < NETWORK_PORT_RANGES)
        ranges[(*count)++] = more;
    struct port_range *last = &ranges[*count - 1];
    last->first = more.first < last->first ? more.first : last->first;
    last->last = more.last > last->last ? more.last : last->last;
}

static void put_loopback_ports(struct byte_queue *body, const char *const *rules)
{
    struct port_range ranges[NETWORK_PORT_RANGES];
    size_t count = 0;
    for (struct rule rule; *rules; rules++) {
        if (rule_parse(*rules, &rule) || !policy_opens_loopback(&(struct policy){&rule, 1}))
            continue;
        for (size_t i = 0; i < rule.port_range_count; i++)
            add_range(ranges, &count, rule.ports[i]);
    }
    wire_put_u32(body, count ? NETWORK_HOST_LOOPBACK : 0);
    for (size_t i = 0; i < count; i++)
        wire_put_u32(body, (uint32_t)ranges[i].first << 16 | ranges[i].last);
}

/* The guest is told first, so that it is expecting the process's call. */
int network_start(mayfly_sandbox *sandbox, const char *const *rules)
{
    if (count_of(rules) == 0)
        return 0;
    struct request request;
    int error = request_open(&request, sandbox);
    if (error)
        return error;
    put_loopback_ports(channel_begin(&request.channel, FRAME_NETWORK), rules);
    channel_end(&request.channel);
    error = request_finish(&request);
    request_close(&request);
    return error ? error : start_process(sandbox, rules);
}

void network_kill(struct network *network)
{
    if (network->process >= 0)
        spawn_end(take_fd(&network->process));
    close_fd(&network->socket);
    close_fd(&network->lifeline);
}

void network_free(struct network *network)
{
    network_kill(network);
    if (network->log)
        munmap((void *)network->log, sizeof(*network->log));
    free_words(network->argv);
    network->log = NULL;
    network->argv = NULL;
}

/* --- Published ports --- */

static int listen_on(const char *text, uint16_t *port)
{
    struct address address;
    if (!address_parse(text, &address))
        return fail(EINVAL, "cannot listen on \"%.100s\", which is not an IP address", text);
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } place = {.six = {.sin6_family = AF_INET6, .sin6_port = htons(*port)}};
    if (address_is_ipv4(&address)) {
        place.four.sin_family = AF_INET;
        memcpy(&place.four.sin_addr, address.bytes + 12, 4);
    } else {
        memcpy(&place.six.sin6_addr, address.bytes, 16);
    }
    SCOPED int listener =
        socket(place.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, &place.any, sizeof(place)) < 0 || listen(listener, BACKLOG) < 0 ||
        getsockname(listener, &place.any, &(socklen_t){sizeof(place)}) < 0)
        return fail_errno("cannot listen on port %u of %s", *port, text);
    *port = ntohs(place.six.sin6_port);
    return take_fd(&listener);
}

static int hand_over(mayfly_sandbox *sandbox, int listener, uint16_t guest_port)
{
    struct network *network = &sandbox->network;
    if (sandbox->destroyed || !mayfly_alive(sandbox))
        return fail(EPIPE, "the sandbox has ended");
    if (network->published == MAX_PUBLISHED)
        return fail(EBUSY, "a sandbox can publish %d ports", MAX_PUBLISHED);
    int error = network->process < 0 ? start_process(sandbox, NULL) : 0;
    if (error)
        return error;
    if (packet_send(network->socket, &guest_port, sizeof(guest_port), &listener, 1))
        return fail(EPIPE, "the sandbox's egress process has gone");
    network->published++;
    return 0;
}

int mayfly_publish(mayfly_sandbox *sandbox, const char *host_address, uint16_t host_port,
                   uint16_t guest_port)
{
    if (guest_port == 0)
        return fail(EINVAL, "the guest's port cannot be 0");
    int error = tier_check_publishing(sandbox->tier);
    if (error)
        return error;
    SCOPED int listener = listen_on(host_address ? host_address : "127.0.0.1", &host_port);
    if (listener < 0)
        return listener;
    pthread_mutex_lock(&sandbox->network.lock);
    error = hand_over(sandbox, listener, guest_port);
    pthread_mutex_unlock(&sandbox->network.lock);
    return error ? error : host_port;
}
