/*
 * The books of one node, or of one bundle: for each resource, and each instance of it, how much
 * there is and how much is free. Coordinator and agent keep theirs with this same code.
 *
 * An allocation is a request and its picks. The picks name an instance for each whole unit, or
 * for the one fraction, of each instance resource: in the order of the request's resources, and
 * rising within each. A pick is the instance's position in the node's device set, also in a
 * bundle's ledger.
 */
#pragma once

#include "common/arena.h"
#include "common/resources.h"

struct instance {
    uint32_t index; /* its position in the node's device set */
    bool closed;    /* drained: no plan picks it */
    int64_t total;
    int64_t free;
};

struct account {
    const char *name;
    int64_t total;
    int64_t free; /* with instances, the sum of theirs */
    struct {
        struct instance *items;
        uint32_t count; /* zero for a plain resource */
    } instances;
};

/* Accounts are sorted by name. The names are borrowed from what the ledger was made of. */
struct ledger {
    struct account *items;
    uint32_t count;
};

/* Room for the picks of any allocation. */
struct picks_buffer {
    uint32_t items[MAX_NODE_INSTANCES];
};

/* From a checked capacity. */
struct ledger ledger_for_node(const struct resource_list *capacity,
                              const struct device_set_list *devices);

/* The ledger that leases draw on, for an allocation that `node` has taken. */
struct ledger ledger_for_bundle(const struct ledger *node, const struct resource_list *request,
                                const struct index_list *picks);

/* A copy to try plans on. It goes with the arena, not by ledger_free. */
struct ledger ledger_copy(const struct ledger *ledger, struct arena *arena);

/* The same, with everything free and open. */
struct ledger ledger_copy_empty(const struct ledger *ledger, struct arena *arena);

void ledger_free(struct ledger *ledger);

/* NULL if there is none of that resource. */
struct account *ledger_account(const struct ledger *ledger, const char *name);

/*
 * Chooses instances for a request and changes nothing: the first ones that are wholly free, or,
 * for a fraction, the fullest that has room. `picks` will point into `buffer`.
 */
bool ledger_plan(const struct ledger *ledger, const struct resource_list *request,
                 struct picks_buffer *buffer, struct index_list *picks);

/* How many copies of the request fit side by side, now or when empty; UINT32_MAX at most. */
uint32_t ledger_room(const struct ledger *ledger, const struct resource_list *request);
uint32_t ledger_room_when_empty(const struct ledger *ledger, const struct resource_list *request);

/* Takes all of an allocation or none. The picks may come from a peer: wrong ones are refused. */
bool ledger_take(struct ledger *ledger, const struct resource_list *request,
                 const struct index_list *picks);

/* Takes `copies` of a request, at most its room, as that many plans and takes would. */
void ledger_take_copies(struct ledger *ledger, const struct resource_list *request,
                        uint32_t copies);

/*
 * Takes a planned allocation whether or not it is free now. What is free may go below zero, which
 * keeps plans off that room until it has been vacated and more.
 */
void ledger_overdraw(struct ledger *ledger, const struct resource_list *request,
                     const struct index_list *picks);

/* Undoes a take or an overdraw. */
void ledger_give(struct ledger *ledger, const struct resource_list *request,
                 const struct index_list *picks);

/* True if an allocation that this ledger has taken uses a closed instance. */
bool ledger_uses_closed(const struct ledger *ledger, const struct resource_list *request,
                        const struct index_list *picks);

/* Those picks of an allocation that this ledger has taken which are of one resource. */
struct index_list ledger_picks_of(const struct ledger *ledger, const struct resource_list *request,
                                  const struct index_list *picks, const char *name);

/* What is free of each resource, zeros included, in an arena that is not fallible. */
struct resource_list ledger_available(const struct ledger *ledger, struct arena *arena);

/*
 * The ids of the instances that an allocation uses, on a node with these devices. None if the picks
 * do not match them and the request, as those of a damaged record may not.
 */
struct device_set_list picked_devices(const struct device_set_list *devices,
                                      const struct resource_list *request,
                                      const struct index_list *picks, struct arena *arena);
