/* The live nodes as placement sees them, indexed so that a usual group does not scan them all. */
#pragma once

#include "common/labels.h"
#include "common/ledger.h"
#include "coordinator/placement/mix.h"

/* The coordinator embeds one in each live node. Fields below `open` belong to the fleet. */
struct host {
    int64_t serial; /* unique; breaks ties, so that the same state gives the same placement */
    const char *name;
    struct label_list labels;
    const char *only_account; /* NULL if it can run work under any account */
    struct ledger ledger;
    bool open; /* takes new bundles; a closed host still counts toward what is feasible */

    struct host_entry *entry;
};

/* Some of a host's devices: a bit for each of the first 64, in the order of its ledger. */
typedef uint64_t device_mask;

/* The devices that an allocation or a lease on this host uses. */
device_mask host_devices(const struct host *host, const struct resource_list *resources,
                         const struct index_list *picks);

/* The device at that position among those of one resource; none if it has no bit. */
device_mask host_device(const struct host *host, const char *resource, uint32_t position);

device_mask host_all_devices(const struct host *host);

struct fleet *fleet_new(void);

/* Hosts that are still in it must not have been freed. */
void fleet_free(struct fleet *fleet);

/* The caller keeps it up to date, with every group that holds room or waits for it. */
struct mix *fleet_mix(struct fleet *fleet);

/* While a host is in the fleet, its serial, labels and totals stay as they are. */
void fleet_add(struct fleet *fleet, struct host *host);
void fleet_remove(struct fleet *fleet, struct host *host);

/* Whether some host has this resource as devices. */
bool fleet_has_devices(const struct fleet *fleet, const char *resource);

/* Call after any change to the host's ledger or `open`. It is cheap: the index catches up later. */
void fleet_touch(struct fleet *fleet, struct host *host);
