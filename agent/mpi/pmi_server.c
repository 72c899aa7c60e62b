/*
 * PMI-1, for MPICH and its kin. Ranks put keys and values, which a barrier brings to every node.
 * A rank sends one line and waits for the answer.
 */
#include "agent/mpi/pmi_line.h"
#include "agent/mpi/server.h"
#include "client/parse/values.h"
#include "common/chain.h"
#include "common/memory.h"
#include "protocol/codec.h"

#include <ev.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>
#include <uthash.h>

enum {
    MAX_KEY_BYTES = 64,
    MAX_VALUE_BYTES = 1024,
};

struct pmi_client {
    ev_io socket;
    int64_t rank; /* -1 until it has said */
    bool finalized;
    struct chain_link in_barrier;
    size_t size;
    char line[MAX_PMI_LINE_BYTES];
};

struct pair {
    char *key;
    char *value;
    UT_hash_handle hh;
};

static struct pair *pairs;
static struct buffer unshared; /* the keys and values put since the last barrier, each with a NUL */
static struct chain barrier;

#define answer(client, ...) dprintf((client)->socket.fd, __VA_ARGS__)

static void store(const char *key, const char *value)
{
    struct pair *pair;
    HASH_FIND_STR(pairs, key, pair);
    if (!pair) {
        pair = NEW(struct pair);
        pair->key = must_copy_text(key);
        HASH_ADD_KEYPTR(hh, pairs, pair->key, strlen(pair->key), pair);
    }
    free(pair->value);
    pair->value = must_copy_text(value);
}

/* Runs of (first node, nodes, ranks on each). Without it, MPICH goes by the ranks' host names. */
static void store_process_mapping(void)
{
    struct sentence mapping = {0};
    sentence_add(&mapping, "(vector");
    const uint32_t *nodes = layout.node_of.items;
    for (uint32_t first = 0, end = 0; first < layout.node_of.count; first = end) {
        while (end < layout.node_of.count && nodes[end] == nodes[first])
            end++;
        uint32_t each = end - first;
        for (uint32_t next = end; next < layout.node_of.count; next++) {
            if (nodes[next] != nodes[first] + (next - first) / each)
                break;
            end = next + 1 - (next + 1 - first) % each;
        }
        sentence_add(&mapping, ",(%u,%u,%u)", nodes[first], (end - first) / each, each);
    }
    sentence_add(&mapping, ")");
    if (mapping.length < MAX_VALUE_BYTES)
        store("PMI_process_mapping", mapping.text);
}

static void serve_greeting(struct pmi_client *client, const struct pmi_line *line)
{
    struct error error;
    if (!parse_integer(pmi_line_get(line, "pmiid"), "PMI_ID", 0, MAX_BUNDLES, &client->rank,
                       &error) ||
        !is_local((uint32_t)client->rank)) {
        client->rank = -1;
        give_up("a rank's PMI_ID is not that of a rank on this node");
        return;
    }
    exchange_join((uint32_t)client->rank);
    answer(client, "cmd=initack\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0\n",
           layout.node_of.count, (uint32_t)client->rank);
}

static void serve_put(struct pmi_client *client, const struct pmi_line *line)
{
    const char *texts[] = {pmi_line_get(line, "key"), pmi_line_get(line, "value")};
    store(texts[0], texts[1]);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!buffer_append(&unshared,
                           (struct bytes){(const uint8_t *)texts[i], strlen(texts[i]) + 1}))
            out_of_memory();
    answer(client, "cmd=put_result rc=0 msg=success\n");
}

static void serve_get(struct pmi_client *client, const struct pmi_line *line)
{
    const char *key = pmi_line_get(line, "key");
    const struct pair *pair;
    HASH_FIND_STR(pairs, key, pair);
    if (pair)
        answer(client, "cmd=get_result rc=0 msg=success value=%s\n", pair->value);
    else
        answer(client, "cmd=get_result rc=-1 msg=no_such_key value=unknown\n");
}

static void on_barrier_passed(void *context, struct bytes data)
{
    (void)context;
    const char *end = data.size && !data.data[data.size - 1] ? (const char *)data.data + data.size
                                                             : (const char *)data.data;
    for (const char *key = (const char *)data.data, *value;
         key != end && (value = key + strlen(key) + 1) != end; key = value + strlen(value) + 1)
        store(key, value);
    EACH_IN_CHAIN (client, barrier, struct pmi_client, in_barrier) {
        chain_remove(&barrier, &client->in_barrier);
        answer(client, "cmd=barrier_out\n");
    }
}

static void serve_barrier(struct pmi_client *client)
{
    chain_append(&barrier, &client->in_barrier);
    if (barrier.count != layout.ranks_on[layout.here].count)
        return;
    exchange_fence(DIALECT_PMI, (struct index_list){0}, buffer_bytes(&unshared), on_barrier_passed,
                   NULL);
    buffer_free(&unshared);
}

/* False if the connection is to be closed, for which MPI_Abort waits. */
static bool serve(struct pmi_client *client, const struct pmi_line *line)
{
    const char *command = pmi_line_get(line, "cmd");
    uint32_t rank = (uint32_t)client->rank;
    if (client->rank < 0) {
        serve_greeting(client, line);
    } else if (strcmp(command, "init") == 0) {
        answer(client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
    } else if (strcmp(command, "get_maxes") == 0) {
        answer(client, "cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d\n", MAX_KEY_BYTES,
               MAX_VALUE_BYTES);
    } else if (strcmp(command, "get_appnum") == 0) {
        answer(client, "cmd=appnum appnum=0\n");
    } else if (strcmp(command, "get_universe_size") == 0) {
        answer(client, "cmd=universe_size size=%u\n", layout.node_of.count);
    } else if (strcmp(command, "get_my_kvsname") == 0) {
        answer(client, "cmd=my_kvsname kvsname=%s\n",
               mpi_namespace(orders.job, orders.attempt, orders.first_rank).text);
    } else if (strcmp(command, "put") == 0) {
        serve_put(client, line);
    } else if (strcmp(command, "get") == 0) {
        serve_get(client, line);
    } else if (strcmp(command, "barrier_in") == 0) {
        serve_barrier(client);
    } else if (strcmp(command, "finalize") == 0) {
        client->finalized = true;
        tell_agent((struct mpi_news){MPI_NEWS_FINALIZED, .rank = rank});
        answer(client, "cmd=finalize_ack\n");
    } else if (strcmp(command, "abort") == 0) {
        int code = (int)strtol(pmi_line_get(line, "exitcode"), NULL, 10);
        tell_agent((struct mpi_news){MPI_NEWS_ABORTED, .rank = rank, .code = code});
        return false;
    } else {
        give_up("rank %u asked for the PMI service '%.40s%.40s', which Gangway does not offer",
                orders.first_rank + rank, command, pmi_line_get(line, "mcmd"));
    }
    return true;
}

static void on_readable(struct ev_loop *loop, ev_io *socket, int events)
{
    (void)events;
    struct pmi_client *client = CONTAINER_OF(socket, struct pmi_client, socket);
    ssize_t count =
        read(socket->fd, client->line + client->size, sizeof(client->line) - client->size);
    bool open = count > 0;
    client->size += open ? (size_t)count : 0;
    for (char *end; open && (end = memchr(client->line, '\n', client->size));) {
        *end++ = '\0';
        struct pmi_line line = pmi_line_parse(client->line);
        open = serve(client, &line);
        client->size -= (size_t)(end - client->line);
        memmove(client->line, end, client->size);
    }
    if (open)
        return;
    if (client->rank >= 0 && !client->finalized)
        tell_agent((struct mpi_news){MPI_NEWS_LEFT, .rank = (uint32_t)client->rank});
    chain_remove(&barrier, &client->in_barrier);
    ev_io_stop(loop, socket);
    close(socket->fd);
    free(client);
}

void pmi_server_admit(int connection)
{
    if (!pairs)
        store_process_mapping();
    struct pmi_client *client = NEW(struct pmi_client);
    client->rank = -1;
    ev_io_init(&client->socket, on_readable, connection, EV_READ);
    ev_io_start(EV_DEFAULT, &client->socket);
}

/* MPICH 5 names its shared memory after this hash, and leaves it behind when it is killed. */
void pmi_server_finish(void)
{
    struct mpi_name space = mpi_namespace(orders.job, orders.attempt, orders.first_rank);
    unsigned hash;
    HASH_FNV(space.text, strlen(space.text), hash);
    char pattern[64];
    snprintf(pattern, sizeof(pattern), "/dev/shm/mpich_*_%x_*", hash);
    glob_t found;
    if (!pairs || glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
}
