/* Each port is one line in a file of its own, written only when it changes. */
#include "coordinator/shell/port_file.h"

#include "common/daemon/folder.h"
#include "common/log.h"
#include "coordinator/http/listener.h"
#include "coordinator/shell/store_files.h"
#include "protocol/transport/link.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PORT_FILE "port"
#define DASHBOARD_PORT_FILE "dashboard-port"

/* Zero if there is none. */
static uint16_t remembered_port(const char *folder, const char *name)
{
    char text[16] = "";
    FILE *file = fopen(path_in(folder, name).text, "re");
    if (file) {
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        fclose(file);
    }
    unsigned long port = strtoul(text, NULL, 10);
    return port > 0 && port <= UINT16_MAX ? (uint16_t)port : 0;
}

static bool is_free(const char *host, uint16_t port)
{
    char service[8];
    snprintf(service, sizeof(service), "%u", port);
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    if (getaddrinfo(*host ? host : NULL, service, &wanted, &found) != 0)
        return false;
    int probe = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 bind(probe, found->ai_addr, found->ai_addrlen) == 0;
    close(probe);
    freeaddrinfo(found);
    return bound;
}

uint16_t choose_port(const struct coordinator_settings *settings)
{
    uint16_t last = remembered_port(settings->folder, PORT_FILE);
    if (!settings->port.set)
        return last ?: DEFAULT_PORT;
    if (settings->port.value || !last)
        return (uint16_t)settings->port.value;
    if (is_free(settings->bind, last))
        return last;
    log_warning("port %u is taken, so nodes that joined there will not find this head", last);
    return 0;
}

uint16_t last_dashboard_port(const char *folder)
{
    return remembered_port(folder, DASHBOARD_PORT_FILE);
}

static bool remember(const char *folder, const char *name, uint16_t port, uint16_t usual,
                     struct error *error)
{
    char line[8];
    size_t size = (size_t)snprintf(line, sizeof(line), "%u\n", port);
    return port == (remembered_port(folder, name) ?: usual) ||
           daemon_replace_file(folder, name, (struct bytes){(uint8_t *)line, size}, error);
}

bool remember_ports(const char *folder, uint16_t port, uint16_t dashboard_port, struct error *error)
{
    return remember(folder, PORT_FILE, port, DEFAULT_PORT, error) &&
           remember(folder, DASHBOARD_PORT_FILE, dashboard_port, DEFAULT_DASHBOARD_PORT, error);
}
