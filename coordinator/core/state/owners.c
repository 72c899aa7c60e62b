/* Which owner has which groups and jobs. api/owners.c decides when an owner is gone. */
#include "coordinator/core/state/owners.h"
#include "coordinator/core/state/state.h"

struct owner *owner_get(struct coordinator *core, struct id id)
{
    struct owner *owner;
    HASH_FIND(hh, core->owners, &id, sizeof(id), owner);
    if (owner)
        return owner;
    owner = NEW(struct owner);
    *owner = (struct owner){.id = id, .heard_us = core->now.steady_us, .closed_us = NEVER_US};
    HASH_ADD(hh, core->owners, id, sizeof(id), owner);
    return owner;
}

void owner_adopt(struct owner *owner, struct entry *entry)
{
    entry->owner = owner;
    chain_append(&owner->owned, &entry->owned);
}

void owner_release(struct entry *entry)
{
    if (entry->owner)
        chain_remove(&entry->owner->owned, &entry->owned);
    entry->owner = NULL;
}
