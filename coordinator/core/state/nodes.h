/* A node, and its session with the coordinator. */
#pragma once

#include "coordinator/core/state/catalog.h"
#include "coordinator/placement/fleet.h"
#include "protocol/outbox.h"

/* The coordinator's end of a session; protocol/agent_messages.h has the rules. */
struct session {
    struct peer *peer; /* NULL between sessions */
    int64_t number;
    bool reconciled; /* until then no command is kept: reconciliation works them out */
    int64_t next_report;
    int64_t next_command;
    int64_t poll;
    int64_t poll_sent_us;
    int64_t last_query;
    struct outbox commands;
    struct outbox queries;
    struct gate gate;
    uint32_t gated;    /* commands up to the last that is not a prepare */
    uint32_t releases; /* at the front of the commands */
};

struct parting {
    struct parting_record *record;
    UT_hash_handle hh;
};

struct node {
    struct entry entry; /* its note says why it died */
    struct node_spec *spec;
    struct node_progress progress;
    char address[MAX_NAME_BYTES + 1]; /* these two as of its newest join */
    char head_address[MAX_NAME_BYTES + 1];
    enum node_state state;
    int64_t state_since;

    struct host host; /* while it lives */
    struct chain allocations;
    int64_t *used; /* by leases, of each account of its ledger */
    struct chain sites;
    struct parting *partings; /* by bundle */
    uint32_t leases;
    bool drained;
    struct blame *blame;          /* NULL unless jobs have just failed there */
    bool benched;                 /* by its probation: it is ALIVE, and yet takes no new work */
    struct health_report *health; /* the newest of its session, or NULL */
    char *spared;                 /* trouble for which it would be drained, were there room */
    struct session session;

    int64_t heard_us;
    int64_t kept_waiting_us; /* when its welcome was last seen waiting for the store */
    int64_t answered_us;     /* fences count from before this */
    bool silent;
    bool away;             /* it went unheard at a time when that was no evidence */
    bool awaited;          /* it was stored, and has not been back in this epoch */
    int64_t other_version; /* the protocol that it speaks, if that is not ours */

    uint32_t claimed;        /* spots of claims */
    struct chain_link freed; /* in the queue's chain */
};

#define AS_NODE(pointer) ((struct node *)(void *)(pointer))
#define NODE_OF_HOST(pointer) CONTAINER_OF(pointer, struct node, host)

struct nodes {
    struct catalog catalog;
    struct fleet *fleet;
    int64_t generation; /* rises when one joins or dies */
    uint32_t awaited;
    int64_t forgotten_answered_us;         /* no forgotten node was answered later */
    char head_address[MAX_NAME_BYTES + 1]; /* as the last node to join from elsewhere dialled it */
};

struct node *node_find(const struct coordinator *core, struct id id);

/* Where other machines reach it. */
const char *node_address(const struct coordinator *core, const struct node *node);

/* True if a later node has its name, as after a restart of its agent. */
bool node_has_successor(const struct coordinator *core, const struct node *node);

/* True if it is heard and reconciled. */
bool node_is_reachable(const struct node *node);

/* Refuses a fraction above one of what some live node counts in instances. */
bool nodes_check_instances(const struct coordinator *core, const struct resource_list *request,
                           struct error *error);

#define EACH_LIVE_NODE(node, core) \
    EACH_IN_CHAIN (node, (core)->nodes.catalog.live, struct node, entry.in_catalog)

void node_add_parting(struct node *node, const struct parting_record *record);
void node_drop_parting(struct node *node, struct parting *parting);
