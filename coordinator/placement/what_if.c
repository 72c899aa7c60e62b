/*
 * Each host lists the assumptions made of it. While there are any, its copy is its ledger with all
 * of them applied; while there are none, the copy is stale and unread.
 */
#include "coordinator/placement/what_if.h"

#include "common/memory.h"
#include "coordinator/placement/index.h"

#include <string.h>

struct assumption {
    struct host *host;
    const struct resource_list *resources; /* NULL if it is about being open or closed */
    const struct index_list *picks;
    bool gives; /* or opens */
    device_mask closes;
    struct assumption *older; /* of the same what-if */
    struct chain_link of_host;
};

static void close_devices(struct ledger *ledger, device_mask devices)
{
    EACH (account, *ledger) {
        EACH (instance, account->instances) {
            instance->closed |= devices & 1;
            devices >>= 1;
        }
    }
}

/* Devices are opened again only by a new copy. */
static void apply(const struct assumption *assumption, bool undo)
{
    struct host_entry *entry = assumption->host->entry;
    bool gives = assumption->gives != undo;
    if (assumption->resources)
        (gives ? ledger_give : ledger_overdraw)(&entry->copy, assumption->resources,
                                                assumption->picks);
    else if (assumption->closes)
        close_devices(&entry->copy, assumption->closes);
    else
        entry->openings += gives ? 1 : -1;
    chain_append(&entry->fleet->touched, &entry->touched);
}

/* A host's accounts and instances never change in number, so one copy serves for good. */
static void copy_ledger(struct host_entry *entry)
{
    const struct ledger *real = &entry->host->ledger;
    if (!entry->copy.items)
        entry->copy = ledger_copy(real, &entry->arena);
    for (uint32_t i = 0; i < real->count; i++) {
        const struct account *account = &real->items[i];
        entry->copy.items[i].free = account->free;
        if (account->instances.count)
            memcpy(entry->copy.items[i].instances.items, account->instances.items,
                   account->instances.count * sizeof(struct instance));
    }
    entry->openings = 0;
}

static void assume(struct what_if *what_if, struct assumption terms)
{
    struct host_entry *entry = terms.host->entry;
    if (!entry->assumptions.count)
        copy_ledger(entry);
    terms.older = what_if->newest;
    what_if->newest = NEW(struct assumption);
    *what_if->newest = terms;
    chain_append(&entry->assumptions, &what_if->newest->of_host);
    apply(&terms, false);
}

void what_if_take(struct what_if *what_if, struct host *host, const struct resource_list *resources,
                  const struct index_list *picks)
{
    assume(what_if, (struct assumption){host, resources, picks, .gives = false});
}

void what_if_give(struct what_if *what_if, struct host *host, const struct resource_list *resources,
                  const struct index_list *picks)
{
    assume(what_if, (struct assumption){host, resources, picks, .gives = true});
}

void what_if_set_open(struct what_if *what_if, struct host *host, bool open)
{
    if (host_shown_open(host) != open)
        assume(what_if, (struct assumption){host, .gives = open});
}

void what_if_close_devices(struct what_if *what_if, struct host *host, device_mask devices)
{
    if (devices)
        assume(what_if, (struct assumption){host, .closes = devices});
}

void what_if_end(struct what_if *what_if)
{
    while (what_if->newest) {
        struct assumption *assumption = what_if->newest;
        what_if->newest = assumption->older;
        apply(assumption, true);
        chain_remove(&assumption->host->entry->assumptions, &assumption->of_host);
        if (assumption->closes)
            what_ifs_follow(assumption->host);
        free(assumption);
    }
}

void what_ifs_follow(struct host *host)
{
    if (!host->entry->assumptions.count)
        return;
    copy_ledger(host->entry);
    EACH_IN_CHAIN (assumption, host->entry->assumptions, struct assumption, of_host)
        apply(assumption, false);
}

const struct ledger *host_shown_ledger(const struct host *host)
{
    return host->entry->assumptions.count ? &host->entry->copy : &host->ledger;
}

bool host_shown_open(const struct host *host)
{
    return host->open + host->entry->openings > 0;
}

bool host_is_overdrawn(const struct host *host)
{
    EACH (account, *host_shown_ledger(host)) {
        if (account->free < 0)
            return true;
        EACH (instance, account->instances)
            if (instance->free < 0)
                return true;
    }
    return false;
}
