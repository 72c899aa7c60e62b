/*
 * What the heads ask of etcd, as plain data: transactions and compaction, as 3.4 to 3.6 all have
 * them. Keys are given without the cluster's prefix, which the shell adds and takes off.
 */
#pragma once

#include "common/list.h"

enum etcd_verb {
    ETCD_GET, /* linearizable, by rising key, with no limit */
    ETCD_PUT,
    ETCD_DELETE,
};

struct etcd_operation {
    enum etcd_verb verb;
    const char *key;
    const char *range_end; /* the first key that is not meant; NULL for one key */
    struct bytes value;    /* of a put; never empty */
};
DECLARE_LIST(etcd_operation);

struct etcd_request {
    int64_t compact_to; /* if not zero, this is a compaction up to that revision, and no more */

    const char *compared;  /* a key, or NULL to compare nothing */
    struct bytes expected; /* its value; if this is empty, the key must not exist */
    struct etcd_operation_list success;
    struct etcd_operation_list failure;
};

struct etcd_pair {
    const char *key;
    struct bytes value;
};
DECLARE_LIST(etcd_pair);

struct etcd_answer {
    bool succeeded;              /* the comparison */
    int64_t revision;            /* of the answer's header */
    struct etcd_pair_list pairs; /* what all the gets found, in order */
};
