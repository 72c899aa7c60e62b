/*
 * The mix: what the live groups ask of GPU nodes, counted in kinds of similar bundles. It depends
 * only on which groups there are, never on the order in which they came or on those that have gone.
 * So there is nothing to store: a coordinator that has loaded the groups has the same mix as the
 * last.
 */
#pragma once

#include "coordinator/placement/tree.h"
#include "protocol/model.h"

enum {
    COMMON_KINDS = 32,
};

/* Bundles with equal GPUs and selectors, whose CPUs, and memory, are within one power of two. */
struct kind {
    int64_t count;
    int64_t gpus;
    int64_t cpus; /* this and the memory are their mean */
    int64_t memory;
    const struct selector_list *selectors; /* the group's and the bundle's together */
};

struct common_kinds {
    const struct kind *items[COMMON_KINDS];
    uint32_t count;
    int64_t bundles; /* of all of them */
};

/* A zeroed one is empty. */
struct mix {
    struct kind_tally *by_key;
    struct tree_node *by_count;
    struct common_kinds common;
    bool changed; /* since `common` was listed */
};

/* What is removed must have been added. Nothing is borrowed. */
void mix_add(struct mix *mix, const struct group_spec *spec);
void mix_remove(struct mix *mix, const struct group_spec *spec);
void mix_clear(struct mix *mix);

/* The kinds with the most bundles. It is valid until the next change. */
const struct common_kinds *mix_common(struct mix *mix);
