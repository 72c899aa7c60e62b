/*
 * The inside of the fleet. The hosts that share a label are a pool, and so are all hosts. A pool
 * that is asked about gets a tree in order of preference, in which each subtree knows the most that
 * any of its hosts has free.
 */
#pragma once

#include "common/chain.h"
#include "coordinator/placement/fleet.h"
#include "coordinator/placement/footprint.h"
#include "coordinator/placement/tree.h"
#include "coordinator/placement/what_if.h"

#include <uthash.h>

enum view {
    VIEW_NOW,   /* the open hosts, as they are or as what-ifs show them */
    VIEW_EMPTY, /* all hosts, with nothing on them */
    VIEW_COUNT,
};

/* What a host has free, or what a query wants it to have. */
struct offer {
    struct footprint sum;
    int64_t gpu_piece; /* keeps walks away from GPUs that are free only in fragments */
};

/* What the index knows of a host in one view. */
struct standing {
    bool listed;
    bool has_gpus;
    bool idle;
    int64_t serial;
    struct offer offer;
};

/* A host's place in one pool. */
struct member {
    struct host_entry *entry;
    struct pool *pool;
    struct chain_link link;
    struct slot *slots[VIEW_COUNT]; /* NULL until the pool is asked about */
};

struct host_entry {
    struct host *host;
    struct arena arena;
    struct fleet *fleet;
    struct ledger empty;
    struct chain assumptions; /* these three belong to what_if.c */
    struct ledger copy;
    int openings;
    struct standing standings[VIEW_COUNT];
    struct {
        struct member *items;
        uint32_t count;
    } members;
    struct chain_link touched;
    struct bin *bin; /* belongs to the placement under way, if it has looked at this host */
};

struct pool_view {
    struct tree_node *root;
    struct chain stale; /* members that the tree does not show as they are */
    bool built;
    uint32_t gpu_hosts;
    struct footprint sum;
};

struct pool {
    struct label_key *key; /* NULL for the pool of all hosts */
    char *value;
    bool named; /* only within fleet_narrow, since a selector may repeat a value */
    struct chain members;
    struct pool_view views[VIEW_COUNT];
    UT_hash_handle hh;
};

struct label_key {
    char *name;
    struct pool *pools; /* by value */
    UT_hash_handle hh;
};

/* A resource that some hosts have as devices. */
struct device_kind {
    char *name;
    uint32_t hosts;
    UT_hash_handle hh;
};

struct fleet {
    struct device_kind *devices; /* by name */
    struct pool all;
    struct label_key *keys;
    struct chain touched;
    struct mix mix;
};

struct pool_list {
    struct pool **items;
    uint32_t count;
    uint32_t hosts; /* in all of them */
};

/* fleet.c */

/* Takes in what fleet_touch has noted. Queries come after this. */
void fleet_catch_up(struct fleet *fleet);

/* The table of the pools of a label key, and the pool of one label. NULL if no host has it. */
struct pool *fleet_pools(const struct fleet *fleet, const char *key);
struct pool *fleet_pool(const struct fleet *fleet, const char *key, const char *value);

/* Replaces `pools` with those that one of the selectors names, if they have fewer hosts. */
void fleet_narrow(const struct fleet *fleet, const struct selector_list *selectors,
                  struct pool_list *pools, struct arena *arena);

/* index.c */

struct standing standing_of(const struct host *host, const struct ledger *ledger, bool listed);

/* Hosts without GPUs first, then those in use, then by least free GPU, CPU, memory and the rest. */
int standing_compare(const struct standing *a, const struct standing *b);

void member_changed(struct member *member, enum view view);
void member_leave(struct member *member);

/* The pool's figures, brought up to date. */
const struct pool_view *pool_view(struct pool *pool, enum view view);

/* Raises `most` to the most that any one host of the pool has free, slot by slot. */
void pool_cover(struct pool *pool, enum view view, struct offer *most);

struct walk {
    struct offer least;
    bool without_gpus;
    bool (*visit)(struct walk *walk, struct host_entry *entry); /* false ends the walk */
    uint64_t looked_at;

    /* A visit may set these, to skip ahead and to bound the rest of the walk. */
    const struct standing *after;
    uint64_t most_looks; /* or zero */
};

/* How many of the pool's hosts come later in the order. */
uint32_t pool_count_after(struct pool *pool, enum view view, const struct standing *standing);

/* Visits, in order of preference, the hosts whose offer is at least `walk->least`. */
void pool_walk(struct pool *pool, enum view view, struct walk *walk);
