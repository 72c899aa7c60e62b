/* Picks this machine's likeliest address from its routes and interfaces. */
#include "client/cli/own_address.h"

#include "common/text.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

/*
 * Sets the host to the source that the kernel would choose for `destination`, as `ip route get`
 * shows it, if other machines could dial that. A routed host has it on the loopback interface.
 */
static bool take_source_for(int family, const char *destination, struct address *address)
{
    size_t ip_size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr first;
        uint8_t rest[1024];
    } message = {
        .header = {NLMSG_LENGTH(sizeof(struct rtmsg) + RTA_LENGTH(ip_size)), RTM_GETROUTE,
                   NLM_F_REQUEST, 0, 0},
        .route = {.rtm_family = family, .rtm_dst_len = 8 * ip_size},
        .first = {RTA_LENGTH(ip_size), RTA_DST},
    };
    inet_pton(family, destination, message.rest);
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return false;
    bool answered =
        send(kernel, &message, message.header.nlmsg_len, 0) > 0 &&
        recv(kernel, &message, sizeof(message), MSG_TRUNC) <= (ssize_t)sizeof(message) &&
        message.header.nlmsg_type == RTM_NEWROUTE;
    close(kernel);
    int size = answered ? (int)RTM_PAYLOAD(&message.header) : 0;
    struct address source = {.port = address->port};
    for (struct rtattr *each = &message.first; RTA_OK(each, size); each = RTA_NEXT(each, size))
        if (each->rta_type == RTA_PREFSRC &&
            (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(RTA_DATA(each))))
            inet_ntop(family, RTA_DATA(each), source.host, sizeof(source.host));
    if (!*source.host || host_is_loopback(source.host))
        return false;
    *address = source;
    return true;
}

enum merit {
    UNDIALLABLE,
    IPV4_LINK_LOCAL, /* such as that of a management controller's USB link */
    IPV4_UNPLUGGED,
    IPV6,
    IPV4,
};

static enum merit merit(const struct ifaddrs *candidate)
{
    if (!candidate->ifa_addr || (candidate->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return UNDIALLABLE;
    const struct sockaddr_in *ipv4 = (const void *)candidate->ifa_addr;
    const struct sockaddr_in6 *ipv6 = (const void *)candidate->ifa_addr;
    if (ipv6->sin6_family == AF_INET6)
        return IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr) ? UNDIALLABLE : IPV6;
    const uint8_t *bytes = (const void *)&ipv4->sin_addr;
    if (ipv4->sin_family != AF_INET || bytes[0] == IN_LOOPBACKNET)
        return UNDIALLABLE;
    if (bytes[0] == 169 && bytes[1] == 254)
        return IPV4_LINK_LOCAL;
    return candidate->ifa_flags & IFF_RUNNING ? IPV4 : IPV4_UNPLUGGED;
}

void guess_own_address(struct address *address)
{
    /* These are kept for documentation, so only a default route leads to them. */
    if (take_source_for(AF_INET, "203.0.113.1", address) ||
        take_source_for(AF_INET6, "2001:db8::1", address))
        return;
    snprintf(address->host, sizeof(address->host), "127.0.0.1");
    struct ifaddrs *candidates;
    if (getifaddrs(&candidates) != 0)
        return;
    enum merit best = UNDIALLABLE;
    for (const struct ifaddrs *each = candidates; each; each = each->ifa_next) {
        enum merit score = merit(each);
        if (score > best && getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), address->host,
                                        sizeof(address->host), NULL, 0, NI_NUMERICHOST) == 0)
            best = score;
    }
    freeifaddrs(candidates);
}
