/* Whose key a connection has proved. It comes from the transport, and never from a message. */
#pragma once

#include "common/id.h"

enum principal_kind {
    PRINCIPAL_CLUSTER, /* the cluster's token: the administrator, a node or the coordinator */
    PRINCIPAL_USER,    /* a personal token */
    PRINCIPAL_JOB,     /* what the ranks of a user's job get */
};

struct principal {
    enum principal_kind kind;
    struct id id; /* of the user's key, or of the job */
};

#define CLUSTER_PRINCIPAL ((struct principal){.kind = PRINCIPAL_CLUSTER})
