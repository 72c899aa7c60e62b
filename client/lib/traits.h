/* What the library knows about each operation: one row of the table in traits.c. */
#pragma once

#include "protocol/client_messages.h"

enum operation_role {
    ROLE_UNSET,
    ROLE_READ,   /* shows the coordinator's state */
    ROLE_WAIT,   /* may be answered much later, or never */
    ROLE_RELAY,  /* is answered by an agent */
    ROLE_CHANGE, /* changes the coordinator's state, */
    ROLE_END,    /* or does so by ending groups or jobs */
};

struct operation_traits {
    enum operation_role role;
    /* It could be the repeat of something forgotten, so it waits for the revision to be known. */
    bool needs_revision;
    /* While one is being stored, the next ones gather and then share a poll and a sync. */
    bool batches;
    enum payload_kind page; /* for a listing */
    /* Offsets in `struct operation`, or zero: read them with the two functions below. */
    size_t countdown;
    size_t detached;
};

const struct operation_traits *traits_of(const struct operation *operation);

/* The duration in it that counts from when the call was made, or NULL if it has none. */
struct maybe_int *operation_countdown(struct operation *operation);

/* Whether it makes a group, lease or job that ends with the client. */
bool operation_makes_owned(const struct operation *operation);

static inline bool operation_waits(const struct operation *operation)
{
    return traits_of(operation)->role == ROLE_WAIT;
}
