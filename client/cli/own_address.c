#include "client/cli/own_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct ip {
    int family; /* zero if there is none */
    uint8_t bytes[sizeof(struct in6_addr)];
};

static size_t ip_size(int family)
{
    return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* The source that the kernel would choose for `destination`, as `ip route get` shows it. */
static struct ip source_for(int family, const char *destination)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr first;
        uint8_t rest[1024];
    } message = {
        .header = {NLMSG_LENGTH(sizeof(struct rtmsg) + RTA_LENGTH(ip_size(family))), RTM_GETROUTE,
                   NLM_F_REQUEST, 0, 0},
        .route = {.rtm_family = family, .rtm_dst_len = 8 * ip_size(family)},
        .first = {RTA_LENGTH(ip_size(family)), RTA_DST},
    };
    inet_pton(family, destination, message.rest);
    struct ip source = {0};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return source;
    bool answered =
        send(kernel, &message, message.header.nlmsg_len, 0) > 0 &&
        recv(kernel, &message, sizeof(message), MSG_TRUNC) <= (ssize_t)sizeof(message) &&
        message.header.nlmsg_type == RTM_NEWROUTE;
    close(kernel);
    int size = answered ? (int)RTM_PAYLOAD(&message.header) : 0;
    for (struct rtattr *each = &message.first; RTA_OK(each, size); each = RTA_NEXT(each, size)) {
        if (each->rta_type == RTA_PREFSRC) {
            source.family = family;
            memcpy(source.bytes, RTA_DATA(each), ip_size(family));
        }
    }
    return source;
}

static bool is_same(const struct ip *ip, const void *bytes)
{
    return ip->family && memcmp(ip->bytes, bytes, ip_size(ip->family)) == 0;
}

enum merit {
    UNDIALLABLE,
    IPV4_LINK_LOCAL, /* such as that of a management controller's USB link */
    IPV4_UNPLUGGED,
    IPV6,
    IPV4,
    IPV6_DEFAULT_ROUTE,
    IPV4_DEFAULT_ROUTE,
};

/* A routed host keeps its address on the loopback interface, and names it in the route. */
static enum merit merit(const struct ifaddrs *candidate, const struct ip *ipv4_source,
                        const struct ip *ipv6_source)
{
    const struct sockaddr_in *ipv4 = (const void *)candidate->ifa_addr;
    const struct sockaddr_in6 *ipv6 = (const void *)candidate->ifa_addr;
    int family = candidate->ifa_addr ? candidate->ifa_addr->sa_family : AF_UNSPEC;
    bool is_outward = (candidate->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr) &&
        !IN6_IS_ADDR_LOOPBACK(&ipv6->sin6_addr))
        return is_same(ipv6_source, &ipv6->sin6_addr) ? IPV6_DEFAULT_ROUTE
               : is_outward                           ? IPV6
                                                      : UNDIALLABLE;
    const uint8_t *bytes = family == AF_INET ? (const void *)&ipv4->sin_addr : NULL;
    if (!bytes || bytes[0] == IN_LOOPBACKNET)
        return UNDIALLABLE;
    if (is_same(ipv4_source, bytes))
        return IPV4_DEFAULT_ROUTE;
    return !is_outward                          ? UNDIALLABLE
           : bytes[0] == 169 && bytes[1] == 254 ? IPV4_LINK_LOCAL
           : candidate->ifa_flags & IFF_RUNNING ? IPV4
                                                : IPV4_UNPLUGGED;
}

void guess_own_address(struct address *address)
{
    snprintf(address->host, sizeof(address->host), "127.0.0.1");
    struct ifaddrs *candidates;
    if (getifaddrs(&candidates) != 0)
        return;
    /* These are kept for documentation, so only a default route leads to them. */
    struct ip ipv4_source = source_for(AF_INET, "203.0.113.1");
    struct ip ipv6_source = source_for(AF_INET6, "2001:db8::1");
    enum merit best = UNDIALLABLE;
    for (const struct ifaddrs *each = candidates; each; each = each->ifa_next) {
        enum merit score = merit(each, &ipv4_source, &ipv6_source);
        if (score > best && getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), address->host,
                                        sizeof(address->host), NULL, 0, NI_NUMERICHOST) == 0)
            best = score;
    }
    freeifaddrs(candidates);
}
