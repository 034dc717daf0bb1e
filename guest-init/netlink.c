/* As much of netlink as setting up a route and a few rules takes. */
#include "netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static void append_padded(struct byte_queue *out, const void *data, size_t size)
{
    queue_append(out, data, size);
    queue_append(out, "\0\0\0", NLMSG_ALIGN(size) - size);
}

size_t netlink_begin(struct byte_queue *out, uint16_t type, uint16_t flags, const void *header,
                     size_t size)
{
    size_t mark = out->size;
    struct nlmsghdr message = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    queue_append(out, &message, sizeof(message));
    append_padded(out, header, size);
    return mark;
}

void netlink_end(struct byte_queue *out, size_t mark)
{
    if (!out->failed)
        ((struct nlmsghdr *)(queue_front(out) + mark))->nlmsg_len = out->size - mark;
}

void netlink_put(struct byte_queue *out, uint16_t type, const void *data, size_t size)
{
    struct nlattr attribute = {sizeof(attribute) + size, type};
    queue_append(out, &attribute, sizeof(attribute));
    append_padded(out, data, size);
}

void netlink_put_string(struct byte_queue *out, uint16_t type, const char *text)
{
    netlink_put(out, type, text, strlen(text) + 1);
}

void netlink_put_be32(struct byte_queue *out, uint16_t type, uint32_t value)
{
    netlink_put(out, type, &(uint32_t){htonl(value)}, sizeof(value));
}

size_t netlink_nest(struct byte_queue *out, uint16_t type)
{
    size_t mark = out->size;
    netlink_put(out, type | NLA_F_NESTED, NULL, 0);
    return mark;
}

void netlink_unnest(struct byte_queue *out, size_t mark)
{
    if (!out->failed)
        ((struct nlattr *)(queue_front(out) + mark))->nla_len = out->size - mark;
}

int netlink_send(int socket, struct byte_queue *out)
{
    errno = ENOMEM;
    int result = out->failed || send(socket, queue_front(out), out->size, 0) < 0 ? -1 : 0;
    queue_free(out);
    return result;
}

/* The kernel has done the work by the time that send() returns, and speaks only of failures. */
int netlink_apply(int socket, struct byte_queue *out)
{
    struct {
        struct nlmsghdr header;
        int error;
    } complaint;
    if (netlink_send(socket, out) < 0)
        return -1;
    int first = 0;
    while (recv(socket, &complaint, sizeof(complaint), MSG_DONTWAIT) > 0)
        first = first ? first : -complaint.error;
    errno = first;
    return first ? -1 : 0;
}
