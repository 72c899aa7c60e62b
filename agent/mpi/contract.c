#define SCHEMA_TABLES
#include "agent/mpi/contract.h"

#include <ctype.h>
#include <stdio.h>
#include <uthash.h>

struct mpi_name mpi_namespace(struct id job, uint32_t attempt, uint32_t first_rank)
{
    struct mpi_name name;
    snprintf(name.text, sizeof(name.text), "gangway-%.32s-%u-%u", id_text(job).text, attempt,
             first_rank);
    return name;
}

struct mpi_name mpi_host_name(const char *node)
{
    struct mpi_name name;
    size_t length = 0;
    for (; length < sizeof(name.text) - sizeof("-12345678"); length++) {
        if (!isalnum((unsigned char)node[length]) && node[length] != '-')
            break;
        name.text[length] = node[length];
    }
    unsigned hash;
    HASH_VALUE(node, strlen(node), hash);
    name.text[length] = '\0';
    if (node[length])
        snprintf(name.text + length, sizeof(name.text) - length, "-%08x", hash);
    return name;
}
