#include "protocol/transport/endpoint.h"

#include "common/list.h"

#include <arpa/inet.h>
#include <string.h>

static const uint8_t MAPPED_PREFIX[12] = {[10] = 0xff, [11] = 0xff};

static struct endpoint of_ipv4(const void *ip, uint16_t port)
{
    struct endpoint endpoint = {.port = port};
    memcpy(mempcpy(endpoint.ip, MAPPED_PREFIX, sizeof(MAPPED_PREFIX)), ip, sizeof(in_addr_t));
    return endpoint;
}

static struct endpoint of_ipv6(const void *ip, uint16_t port)
{
    struct endpoint endpoint = {.port = port};
    memcpy(endpoint.ip, ip, sizeof(endpoint.ip));
    return endpoint;
}

struct endpoint endpoint_of_name(const struct sockaddr *name)
{
    const struct sockaddr_in *ipv4 = (const void *)name;
    const struct sockaddr_in6 *ipv6 = (const void *)name;
    if (name->sa_family == AF_INET)
        return of_ipv4(&ipv4->sin_addr, ipv4->sin_port);
    if (name->sa_family == AF_INET6)
        return of_ipv6(&ipv6->sin6_addr, ipv6->sin6_port);
    return (struct endpoint){0};
}

struct endpoint endpoint_of_socket(int descriptor, bool peer)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *name = (struct sockaddr *)&storage;
    socklen_t size = sizeof(storage);
    int result = peer ? getpeername(descriptor, name, &size) : getsockname(descriptor, name, &size);
    return result == 0 ? endpoint_of_name(name) : (struct endpoint){0};
}

/* Linux refuses a buffer that is larger than the name. */
struct endpoint endpoint_dialled_by(int descriptor)
{
    static const socklen_t SIZES[] = {sizeof(struct sockaddr_in6), sizeof(struct sockaddr_in)};
    struct sockaddr_in6 name = {0};
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        if (getsockopt(descriptor, SOL_SOCKET, SO_PEERNAME, &name, &(socklen_t){SIZES[i]}) == 0)
            return endpoint_of_name((struct sockaddr *)&name);
    return (struct endpoint){0};
}

bool endpoint_of_pipe(nng_pipe pipe, const char *option, struct endpoint *endpoint)
{
    nng_sockaddr name;
    if (nng_pipe_get_addr(pipe, option, &name) != 0)
        return false;
    *endpoint = name.s_family == NNG_AF_INET ? of_ipv4(&name.s_in.sa_addr, name.s_in.sa_port)
                                             : of_ipv6(name.s_in6.sa_addr, name.s_in6.sa_port);
    return true;
}

void endpoint_ip_text(const struct endpoint *endpoint, char *text, socklen_t size)
{
    if (memcmp(endpoint->ip, MAPPED_PREFIX, sizeof(MAPPED_PREFIX)) == 0)
        inet_ntop(AF_INET, endpoint->ip + sizeof(MAPPED_PREFIX), text, size);
    else
        inet_ntop(AF_INET6, endpoint->ip, text, size);
}
