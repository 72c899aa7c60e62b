#include "agent/shell/network.h"

#include "agent/supervisor/kernel_file.h"
#include "common/id.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    /* Above most services. It ends before torchrun's own default ports, 29400 and 29500. */
    LOW_PORTS_START = 20000,
    LOW_PORTS_END = 29400,
    HIGH_PORTS_START = 61000,
    HIGH_PORTS_END = 65536,
    LOW_PORTS = LOW_PORTS_END - LOW_PORTS_START,
    CANDIDATE_PORTS = LOW_PORTS + HIGH_PORTS_END - HIGH_PORTS_START,
};

struct port_range {
    long first;
    long last;
};

/* The kernel could give one of these to any outgoing connection before rank 0 has bound it. */
static struct port_range ephemeral_ports(void)
{
    char text[32];
    if (kernel_file_read("/proc/sys/net/ipv4", "ip_local_port_range", text, sizeof(text)) < 0)
        return (struct port_range){32768, 60999}; /* the kernel's default */
    char *rest;
    long first = strtol(text, &rest, 10);
    return (struct port_range){first, strtol(rest, NULL, 10)};
}

/* Returns the socket, or -1 and errno. */
static int bound_socket(const void *address, socklen_t size)
{
    int family = ((const struct sockaddr *)address)->sa_family;
    int descriptor = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || bind(descriptor, address, size) == 0)
        return descriptor;
    close(descriptor);
    return -1;
}

static bool is_taken(const void *address, socklen_t size)
{
    int descriptor = bound_socket(address, size);
    if (descriptor < 0)
        return errno == EADDRINUSE;
    close(descriptor);
    return false;
}

static bool is_free(uint16_t port)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    return !is_taken(&ipv4, sizeof(ipv4)) && !is_taken(&ipv6, sizeof(ipv6));
}

/* An abstract socket's name is known across the network namespace, and goes with its holder. */
static int lock_port(uint16_t port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "gangway-port-%u", port);
    return bound_socket(&name, (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length));
}

/* Going round all candidates in turn keeps an attempt off the port of the one before it. */
static uint16_t next_candidate(struct ports *ports)
{
    if (ports->cursor == 0)
        memcpy(&ports->cursor, id_random().bytes, sizeof(uint16_t));
    uint32_t position = ports->cursor++ % CANDIDATE_PORTS;
    return (uint16_t)(position < LOW_PORTS ? LOW_PORTS_START + position
                                           : HIGH_PORTS_START + position - LOW_PORTS);
}

static uint16_t take_outside(struct ports *ports, struct port_range avoided)
{
    for (int tries = 0; tries < CANDIDATE_PORTS; tries++) {
        uint16_t port = next_candidate(ports);
        if (port >= avoided.first && port <= avoided.last)
            continue;
        int lock = lock_port(port);
        if (lock < 0 && errno != EADDRINUSE)
            return 0;
        if (lock >= 0 && is_free(port)) {
            VECTOR_PUSH(ports->held, (struct held_port){port, lock});
            return port;
        }
        if (lock >= 0)
            close(lock);
    }
    return 0;
}

uint16_t ports_take(struct ports *ports)
{
    uint16_t port = take_outside(ports, ephemeral_ports());
    /* Some machines are tuned so that every port is ephemeral. */
    return port ? port : take_outside(ports, (struct port_range){0});
}

void ports_give(struct ports *ports, uint16_t port)
{
    EACH (held, ports->held) {
        if (held->port == port) {
            close(held->lock);
            *held = ports->held.items[--ports->held.count];
            return;
        }
    }
}

struct handed_port_list ports_hand_over(const struct ports *ports, struct parcel *parcel)
{
    struct handed_port_list handed = {
        ARENA_NEW(&parcel->arena, struct handed_port, ports->held.count), 0};
    EACH (held, ports->held)
        handed.items[handed.count++] =
            (struct handed_port){held->port, (uint32_t)parcel_keep(parcel, held->lock)};
    return handed;
}

void ports_take_over(struct ports *ports, const struct handed_port_list *handed)
{
    EACH (port, *handed)
        VECTOR_PUSH(ports->held, (struct held_port){(uint16_t)port->port, (int)port->lock});
}

static bool has_address(const struct ifaddrs *interface, const char *address)
{
    int family = interface->ifa_addr ? interface->ifa_addr->sa_family : AF_UNSPEC;
    if (family == AF_INET6) {
        struct sockaddr_in6 own;
        struct in6_addr wanted;
        memcpy(&own, interface->ifa_addr, sizeof(own));
        return inet_pton(AF_INET6, address, &wanted) == 1 &&
               memcmp(&own.sin6_addr, &wanted, sizeof(wanted)) == 0;
    }
    struct sockaddr_in own;
    struct in_addr wanted;
    if (family != AF_INET || inet_pton(AF_INET, address, &wanted) != 1)
        return false;
    memcpy(&own, interface->ifa_addr, sizeof(own));
    /* The loopback interface answers to all of 127.0.0.0/8. */
    return own.sin_addr.s_addr == wanted.s_addr ||
           ((interface->ifa_flags & IFF_LOOPBACK) &&
            ntohl(wanted.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

const char *network_interface(const char *address, struct arena *arena)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return NULL;
    const char *name = NULL;
    for (const struct ifaddrs *each = interfaces; each && !name; each = each->ifa_next)
        if (has_address(each, address))
            name = arena_copy(arena, each->ifa_name, strlen(each->ifa_name));
    freeifaddrs(interfaces);
    return name;
}
