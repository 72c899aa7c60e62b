/*
 * Who holds what. Each group belongs to a tenant: its user, or, for all that is made with the
 * cluster's token, the one without a name. A tenant may be in a team. Both last until the core
 * ends.
 */
#pragma once

#include "coordinator/core/state/timed.h"
#include "coordinator/core/state/users.h"

#include <uthash.h>

#define USE_HALF_LIFE_MS (7LL * 24 * 60 * 60 * 1000)

struct team {
    struct stored stored; /* its serial is zero while it has only the default terms */
    char name[MAX_NAME_BYTES + 1];
    struct team_terms *terms;
    struct amounts *held;
    struct amounts *promised; /* to its groups that have evicted others, and wait for them to go */
    struct resource_list uncovered; /* of its guarantee, during shares_mark_covered */
    struct chain lines;
    struct limit_earmark *earmark; /* or NULL; see schedule/shares.h */
    struct chain_link changed;
    UT_hash_handle hh;
};

struct tenant {
    struct stored stored; /* its serial is zero until the cluster has users */
    char name[MAX_NAME_BYTES + 1];
    struct team *team;
    bool revoked;
    double use; /* its weight over time, halved each week, up to: */
    int64_t use_at;
    int64_t weight;   /* of what it holds now */
    int32_t standing; /* in the queue: how many have used less */
    UT_hash_handle hh;
};

/* A group has one while any bundle of it is placed, or being placed. */
struct holding {
    struct holding_record times;
    struct amounts *amounts; /* NULL between loading and settling */
    struct tenant *tenant;
    struct team *team;
    bool covered;        /* by its team's guarantee; see shares_mark_covered */
    struct group *group; /* once it has been among the timed */
    struct timed_link timed;
};

struct shares {
    struct team *teams;
    struct tenant *tenants;
    uint32_t guarantees;  /* teams that have one */
    struct chain changed; /* teams whose lines may have gained or lost access */
    bool covered_known;
    struct timed timed;
    int64_t ranking_us;    /* when standings are next worked out */
    struct timer maturity; /* until borrowed work has had its minimum run time */
};

/* Sorted by name, without zeros. The names are borrowed. */
struct resource_list resources_plus(const struct resource_list *a, const struct resource_list *b,
                                    int64_t times, struct arena *arena);
void amounts_add(struct coordinator *core, struct amounts **total, const struct resource_list *more,
                 int64_t times);

struct team *team_find(const struct coordinator *core, const char *name);

/* Makes it if need be. */
struct team *team_named(struct coordinator *core, const char *name);
void team_take_terms(struct coordinator *core, struct team *team, const struct team_terms *terms);
struct team_terms team_default_terms(const char *name);

/* Of a user, or with NULL of the cluster's token. Makes it if need be, and updates its team and
 * `revoked`. */
struct tenant *tenant_of(struct coordinator *core, const struct user *user);
double tenant_recent_use(const struct coordinator *core, const struct tenant *tenant);

/* Before its weight changes. */
void tenant_accrue(struct coordinator *core, struct tenant *tenant);

/* False for a second record of one name. */
bool tenant_restore(struct coordinator *core, int64_t serial, const struct tenant_record *record);

void shares_free(struct coordinator *core);
