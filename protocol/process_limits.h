/* The resource limits that a rank takes from its caller, as far as its node's hard limits allow. */
#pragma once

#include <sys/resource.h>

enum limit_rule {
    LIMIT_ALWAYS,
    /* Login machines cap these to keep jobs off them. A soft limit under the hard one is a choice.
     */
    LIMIT_IF_CHOSEN,
    /* RDMA needs all that the node gives, which is often more than a login has. */
    LIMIT_IF_HIGHER,
};

/* `nproc` is missing because it counts all that the user runs on a machine. */
static const struct limit_kind {
    const char *name;
    int resource;
    enum limit_rule rule;
} limit_kinds[] = {
    {"nofile", RLIMIT_NOFILE, LIMIT_ALWAYS}, {"stack", RLIMIT_STACK, LIMIT_ALWAYS},
    {"core", RLIMIT_CORE, LIMIT_ALWAYS},     {"fsize", RLIMIT_FSIZE, LIMIT_ALWAYS},
    {"cpu", RLIMIT_CPU, LIMIT_IF_CHOSEN},    {"as", RLIMIT_AS, LIMIT_IF_CHOSEN},
    {"data", RLIMIT_DATA, LIMIT_IF_CHOSEN},  {"memlock", RLIMIT_MEMLOCK, LIMIT_IF_HIGHER},
};
