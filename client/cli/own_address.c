#include "client/cli/own_address.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

static bool has_default_route(const char *interface)
{
    FILE *routes = fopen("/proc/net/route", "re");
    if (!routes)
        return false;
    char start[IF_NAMESIZE + 16];
    char line[256];
    snprintf(start, sizeof(start), "%s\t00000000\t", interface);
    bool found = false;
    while (!found && fgets(line, sizeof(line), routes))
        found = strncmp(line, start, strlen(start)) == 0;
    fclose(routes);
    return found;
}

/* Zero for one that no other machine could dial. */
static int merit(const struct ifaddrs *candidate)
{
    if (!candidate->ifa_addr || (candidate->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return 0;
    if (candidate->ifa_addr->sa_family == AF_INET)
        return has_default_route(candidate->ifa_name) ? 4
               : candidate->ifa_flags & IFF_RUNNING   ? 3
                                                      : 1;
    const struct sockaddr_in6 *ipv6 = (const void *)candidate->ifa_addr;
    return ipv6->sin6_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&ipv6->sin6_addr) ? 2 : 0;
}

void guess_own_address(struct address *address)
{
    snprintf(address->host, sizeof(address->host), "127.0.0.1");
    struct ifaddrs *candidates;
    if (getifaddrs(&candidates) != 0)
        return;
    int best = 0;
    for (const struct ifaddrs *each = candidates; each; each = each->ifa_next) {
        int score = merit(each);
        if (score > best && getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), address->host,
                                        sizeof(address->host), NULL, 0, NI_NUMERICHOST) == 0)
            best = score;
    }
    freeifaddrs(candidates);
}
