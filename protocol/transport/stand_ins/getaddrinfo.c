/*
 * nng asks with AI_ADDRCONFIG even about numbers. That flag hides a whole family of addresses, its
 * loopback and wildcard too, unless some other interface has one just then. A head that is offline
 * or has only IPv6 would not be reached by its own agent.
 */
#include <dlfcn.h>
#include <netdb.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int getaddrinfo(const char *host, const char *service,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = (__typeof__(real))dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
    wanted.ai_flags &= ~AI_ADDRCONFIG;
    return real(host, service, &wanted, found);
}
