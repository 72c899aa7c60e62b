#include "coordinator/shell/port_file.h"

#include "common/log.h"
#include "coordinator/shell/store_files.h"
#include "protocol/transport/link.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Zero if there is none. */
static uint16_t remembered_port(const char *folder)
{
    char text[16] = "";
    FILE *file = fopen(path_in(folder, "port").text, "re");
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

uint16_t choose_port(const char *folder, const char *host, struct maybe_int stated)
{
    uint16_t last = remembered_port(folder);
    if (!stated.set)
        return last ?: DEFAULT_PORT;
    if (stated.value || !last)
        return (uint16_t)stated.value;
    if (is_free(host, last))
        return last;
    log_warning("port %u is taken, so nodes that joined there will not find this head", last);
    return 0;
}

bool remember_port(const char *folder, uint16_t port, struct error *error)
{
    if (port == (remembered_port(folder) ?: DEFAULT_PORT))
        return true;
    struct path path = path_in(folder, "port");
    FILE *file = fopen(path.text, "we");
    bool written =
        file && fprintf(file, "%u\n", port) > 0 && fflush(file) == 0 && fsync(fileno(file)) == 0;
    if (!written)
        error_set(error, ERROR_FAILED, "cannot write %s: %m", path.text);
    if (file)
        fclose(file);
    return written && sync_folder(folder, error);
}
