/* Where a coordinator is, as users write it. */
#include "protocol/transport/link.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_" DIGITS

static bool is_ipv6(const char *host)
{
    struct in6_addr unused;
    return inet_pton(AF_INET6, host, &unused) == 1;
}

static bool malformed(const char *text, struct error *error)
{
    return fail(error, ERROR_INVALID,
                "'%.300s' is not an address: write HOST, HOST:PORT or [IPV6]:PORT", text);
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = is_ipv6(text) ? strlen(text) : strcspn(host, bracketed ? "]" : ":");
    struct address parsed = {.port = DEFAULT_PORT};
    if (length == 0 || length >= sizeof(parsed.host) || (bracketed && !host[length]))
        return malformed(text, error);
    memcpy(parsed.host, host, length);
    if (!is_ipv6(parsed.host) && (bracketed || strspn(parsed.host, HOST_CHARACTERS) != length))
        return malformed(text, error);

    const char *rest = host + length + bracketed;
    if (*rest) {
        if (*rest != ':' || !rest[1] || rest[1 + strspn(rest + 1, DIGITS)])
            return malformed(text, error);
        unsigned long port = strtoul(rest + 1, NULL, 10);
        if (port == 0 || port > UINT16_MAX)
            return fail(error, ERROR_INVALID, "the port in '%.300s' must be from 1 to 65535", text);
        parsed.port = (uint16_t)port;
    }
    *address = parsed;
    return true;
}

struct address_text address_text(const struct address *address)
{
    struct address_text out;
    snprintf(out.text, sizeof(out.text), strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
             address->host, address->port);
    return out;
}

int resolve_host(const char *host, struct address *ip)
{
    struct addrinfo *found;
    int result = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result != 0)
        return result;
    result = getnameinfo(found->ai_addr, found->ai_addrlen, ip->host, sizeof(ip->host), NULL, 0,
                         NI_NUMERICHOST);
    freeaddrinfo(found);
    return result;
}
