/* etcd's keys and transactions, in memory. */
#pragma once

#include "common/arena.h"
#include "common/memory.h"
#include "coordinator/heads/etcd.h"

/* A zeroed one is empty. */
struct memory_etcd {
    VECTOR(struct etcd_pair) pairs; /* by key */
    int64_t revision;
    int64_t compacted_revision;
};

/* The answer is in `arena`. It aborts on a transaction that etcd would refuse. */
struct etcd_answer etcd_execute(struct memory_etcd *etcd, const struct etcd_request *request,
                                struct arena *arena);
struct etcd_request etcd_copy_request(const struct etcd_request *request, struct arena *arena);

/* Of the values whose keys begin with `prefix`. */
size_t etcd_size(const struct memory_etcd *etcd, const char *prefix);

void etcd_put(struct memory_etcd *etcd, const char *key, struct bytes value);
void etcd_wipe(struct memory_etcd *etcd);

/* `to` becomes like `from`. */
void etcd_copy(struct memory_etcd *to, const struct memory_etcd *from);
