#include "coordinator/shell/port_file.h"

#include "coordinator/shell/store_files.h"
#include "protocol/transport/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint16_t remembered_port(const char *folder)
{
    char text[16] = "";
    FILE *file = fopen(path_in(folder, "port").text, "re");
    if (file) {
        text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
        fclose(file);
    }
    unsigned long port = strtoul(text, NULL, 10);
    return port > 0 && port <= UINT16_MAX ? (uint16_t)port : DEFAULT_PORT;
}

bool remember_port(const char *folder, uint16_t port, struct error *error)
{
    if (port == remembered_port(folder))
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
