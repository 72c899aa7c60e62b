/* An owner is gone when it says so, hangs up and does not come back, or is silent for too long. */
#include "coordinator/core/api/owners.h"
#include "coordinator/core/api/connections.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/jobs/jobs.h"
#include "coordinator/core/state/state.h"

#define RECONNECT_TIME_US (10 * SECOND_US)

/* A client that could not reach us closes its connection to dial again, and has not left. */
#define RECENT_CONTACT_US (5 * SECOND_US)

static void destroy(struct coordinator *core, struct owner *owner)
{
    HASH_DELETE(hh, core->owners, owner);
    free(owner);
}

static void attend_jobs(struct coordinator *core, const struct owner *owner)
{
    EACH_IN_CHAIN (entry, owner->owned, struct entry, owned)
        if (entry->stored.kind == RECORD_JOB)
            job_set_unattended(core, AS_JOB(entry), false);
}

void owner_heard(struct coordinator *core, struct id id, struct peer *peer)
{
    struct owner *owner = peer->owner ? peer->owner : owner_get(core, id);
    if (owner->absent || !owner->peer)
        attend_jobs(core, owner);
    if (owner->peer && owner->peer != peer) {
        owner->peer->owner = NULL;
        peer_close(core, owner->peer);
    }
    owner->peer = peer;
    peer->owner = owner;
    owner->heard_us = core->now.steady_us;
    owner->closed_us = NEVER_US;
    owner->hung_up = owner->absent = false;
}

void owner_disconnected(struct coordinator *core, struct owner *owner, bool closed_by_peer)
{
    int64_t now_us = core->now.steady_us;
    bool was_heard = now_us - owner->heard_us < RECENT_CONTACT_US;
    bool was_paused = now_us < core->liveness->long_pause_until_us;
    owner->peer = NULL;
    owner->hung_up = closed_by_peer && (was_heard || was_paused);
    if (!owner->owned.count)
        destroy(core, owner);
    else if (owner->hung_up && !was_paused)
        owner->closed_us = now_us;
}

static struct entry *first_owned(const struct owner *owner)
{
    return CHAIN_ITEM(owner->owned.first, struct entry, owned);
}

static void end_owned(struct coordinator *core, struct entry *entry, const char *reason)
{
    owner_release(entry);
    if (entry->stored.kind == RECORD_GROUP)
        jobs_remove_group(core, AS_GROUP(entry), reason);
    else
        job_stop(core, AS_JOB(entry), STOP_CANCELLED, EXIT_LOST, reason);
}

void owner_end(struct coordinator *core, struct owner *owner, const char *why)
{
    const char *reason = SCRATCH_TEXT(core, "its owner %s", why);
    while (owner->owned.first)
        end_owned(core, first_owned(owner), reason);
}

static bool outlives_silence(const struct entry *entry)
{
    return entry->stored.kind == RECORD_JOB && AS_JOB(entry)->progress.outlives_silence;
}

/* Ending one thing may end others of the owner's, so those that stay are moved to the back. */
static void judge_silence(struct coordinator *core, struct owner *owner, int64_t timeout_us)
{
    const char *reason = SCRATCH_TEXT(core, "its owner was silent for %s",
                                      duration_text(timeout_us / MILLISECOND_US).text);
    for (uint32_t left = owner->owned.count; left > 0 && owner->owned.first; left--) {
        struct entry *entry = first_owned(owner);
        if (owner->hung_up || !outlives_silence(entry)) {
            end_owned(core, entry, reason);
        } else {
            job_set_unattended(core, AS_JOB(entry), true);
            owner_release(entry);
            owner_adopt(owner, entry);
        }
    }
    owner->absent = true;
}

void owners_judge(struct coordinator *core, int64_t least_us)
{
    int64_t now_us = core->now.steady_us;
    int64_t timeout_us = MAX(core->options.owner_timeout_ms * MILLISECOND_US, least_us);
    for (struct owner *owner = core->owners, *next; owner; owner = next) {
        next = owner->hh.next;
        if (owner->closed_us <= now_us - MAX(RECONNECT_TIME_US, least_us))
            owner_end(core, owner, "closed its connection and did not come back");
        else if (!owner->absent && liveness_silence_us(core, owner->heard_us) >= timeout_us)
            judge_silence(core, owner, timeout_us);
        if (!owner->peer && !owner->owned.count)
            destroy(core, owner);
    }
}

void owners_forgive(struct coordinator *core)
{
    for (struct owner *owner = core->owners; owner; owner = owner->hh.next)
        owner->closed_us = NEVER_US;
}

void owners_resume(struct coordinator *core)
{
    int64_t now_us = core->now.steady_us;
    if (now_us < core->liveness->long_pause_until_us)
        owners_forgive(core);
    for (struct owner *owner = core->owners; owner; owner = owner->hh.next)
        owner->closed_us = MAX(owner->closed_us, now_us);
}

void owners_free(struct coordinator *core)
{
    while (core->owners) {
        assert(!core->owners->hh.prev);
        destroy(core, core->owners);
    }
}
