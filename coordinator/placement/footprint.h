/* Amounts of any resources squeezed into a few numbers, which the indexes compare. */
#pragma once

#include "common/ledger.h"

enum {
    FOOTPRINT_GPU,
    FOOTPRINT_CPU,
    FOOTPRINT_MEMORY,
    FOOTPRINT_OTHERS, /* other resources share the rest by a hash of their name */
    FOOTPRINT_SLOTS = 8,
};

/* A lossy summary of amounts: a bundle fits a host only if its footprint fits the host's. */
struct footprint {
    int64_t slots[FOOTPRINT_SLOTS];
};

/* A shared slot holds the largest of its resources. */
void footprint_raise(struct footprint *footprint, const char *resource, int64_t amount);
void footprint_lower_to(struct footprint *footprint, const struct footprint *other);
struct footprint footprint_of_resources(const struct resource_list *resources);

static inline bool footprint_fits(const struct footprint *need, const struct footprint *room)
{
    for (int slot = 0; slot < FOOTPRINT_SLOTS; slot++)
        if (need->slots[slot] > room->slots[slot])
            return false;
    return true;
}

/* What a plan can draw from an account: nothing of what is closed or overdrawn. */
struct usable {
    int64_t sum;
    int64_t piece; /* the most for one bundle: all whole instances, or else the largest fraction */
};

struct usable account_usable(const struct account *account);
