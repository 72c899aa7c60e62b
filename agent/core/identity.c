/*
 * What the node folder remembers: the ids that may have joined from it, so that a successor can
 * vouch that their processes are gone; and how far the store had come, so that a restored backup is
 * not trusted with jobs that have run since.
 */
#include "agent/core/state.h"

#include "common/log.h"

static void push_id(struct remembered *identity, struct id node)
{
    if (identity->count == COUNT_OF(identity->nodes))
        memmove(identity->nodes, identity->nodes + 1, --identity->count * sizeof(struct by_id));
    identity->nodes[identity->count++].id = node;
}

static bool save(struct agent *agent, struct remembered *identity, struct error *error)
{
    struct node_identity record = {{identity->nodes, identity->count}, identity->seen};
    identity->seen_is_saved = agent->io.save(agent->io.context, &record, error);
    return identity->seen_is_saved;
}

void identity_load(struct agent *agent, const struct node_identity *saved)
{
    EACH (node, saved->nodes)
        push_id(&agent->identity, node->id);
    agent->identity.seen = saved->seen;
    agent->identity.seen_is_saved = true;
}

bool identity_save_id(struct agent *agent, struct error *error)
{
    struct remembered identity = agent->identity;
    if (identity.count && id_equal(identity.nodes[identity.count - 1].id, agent->status.node))
        return true;
    push_id(&identity, agent->status.node);
    if (!save(agent, &identity, error))
        return false;
    agent->identity = identity;
    return true;
}

struct by_id_list identity_predecessors(struct agent *agent)
{
    return (struct by_id_list){agent->identity.nodes, agent->identity.count - 1};
}

void identity_note_mark(struct agent *agent, const struct store_mark *mark)
{
    struct store_mark *seen = &agent->identity.seen;
    if (id_equal(seen->cluster, mark->cluster) && seen->epoch == mark->epoch &&
        seen->revision >= mark->revision)
        return;
    *seen = *mark;
    agent->identity.seen_is_saved = false;
}

/* A full disk must not stop the node, and the mark in memory still guards this process. */
void identity_save_mark(struct agent *agent)
{
    struct error error;
    if (!agent->identity.seen_is_saved && !save(agent, &agent->identity, &error))
        log_warning("%s", error.message);
}
