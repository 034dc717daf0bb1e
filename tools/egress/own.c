/* Asks the routing table, which unlike a list of interfaces knows of whole local ranges too. */
#include "own.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>

static int routes;

int own_prepare(void)
{
    routes = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    return routes;
}

static bool is_routed_locally(const struct address *address)
{
    size_t size = address_is_ipv4(address) ? 4 : 16;
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr attribute;
        uint8_t destination[16];
    } question = {
        {NLMSG_LENGTH(sizeof(struct rtmsg)) + RTA_LENGTH(size), RTM_GETROUTE, NLM_F_REQUEST, 0, 0},
        {.rtm_family = size == 4 ? AF_INET : AF_INET6, .rtm_dst_len = 8 * size},
        {RTA_LENGTH(size), RTA_DST},
        {0},
    };
    memcpy(question.destination, address->bytes + 16 - size, size);

    struct {
        struct nlmsghdr header;
        union {
            struct rtmsg route;
            int error;
        };
    } answer;
    if (send(routes, &question, question.header.nlmsg_len, 0) < 0 ||
        recv(routes, &answer, sizeof(answer), MSG_DONTWAIT) != sizeof(answer))
        return true;
    if (answer.header.nlmsg_type == NLMSG_ERROR)
        return answer.error != -ENETUNREACH && answer.error != -EHOSTUNREACH;
    return answer.route.rtm_type != RTN_UNICAST;
}

bool address_is_own(const struct address *address)
{
    struct address ipv4;
    return is_routed_locally(address) ||
           (address_leads_to_ipv4(address, &ipv4) && is_routed_locally(&ipv4));
}
