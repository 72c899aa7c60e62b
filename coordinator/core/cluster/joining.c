/* Decides whether a join or poll is of a live node's present session, and dismisses it if not. */
#include "coordinator/core/cluster/joining.h"
#include "coordinator/core/cluster/epochs.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/state/state.h"
#include "protocol/checks.h"

static bool names_predecessor(const struct join *join, struct id id)
{
    EACH (predecessor, join->predecessors)
        if (id_equal(predecessor->id, id))
            return true;
    return false;
}

/* A new node may take a live name only from its own predecessor. */
static struct node *admit(struct coordinator *core, struct id id, const struct join *join,
                          struct error *error)
{
    struct catalog *catalog = &core->nodes.catalog;
    if (!node_spec_check(&join->spec, error))
        return NULL;
    const struct entry *holder = catalog_find_live_name(catalog, join->spec.name);
    if (holder && !names_predecessor(join, holder->id)) {
        error_set(error, ERROR_REFUSED,
                  "the node name '%s' is taken by a live node at %s: choose another with "
                  "--node-name, or, if that one is gone for good, run `gangway node remove`",
                  holder->name, AS_NODE(holder)->address);
        return NULL;
    }
    if (!holder && !catalog_admits(catalog, "", MAX_NODES, error))
        return NULL;

    EACH (predecessor, join->predecessors) {
        struct node *earlier = node_find(core, predecessor->id);
        if (earlier)
            node_die(core, earlier, true, "its agent was started again");
    }
    return node_add(core, id, &join->spec);
}

static void open_session(struct coordinator *core, struct peer *peer, struct node *node,
                         const struct join *join)
{
    if (peer->node)
        session_end(core, peer->node);
    session_end(core, node);
    peer->node = node;
    node->session.peer = peer;
    node->session.number = join->session;
    node->session.next_report = node->session.next_command = 1;
    node->other_version = 0;
    node_returned(core, node, &join->spec);
    liveness_heard(core, node);

    struct welcome welcome = {join->session, core_mark(core),
                              core->liveness->heartbeat_us / MILLISECOND_US};
    peer_notify(core, peer, &(struct message){MESSAGE_WELCOME, .welcome = welcome});
}

struct node *session_join(struct coordinator *core, struct peer *peer, struct id id,
                          const struct join *join)
{
    struct dismissal dismissal = {.node = id, .session = join->session};
    struct node *node = node_find(core, id);
    struct error error;
    if (!epoch_accepts(core, &join->seen, &error)) {
        dismissal.verdict = VERDICT_FOREIGN;
        dismissal.reason = error.message;
    } else if (node && !entry_is_live(&node->entry)) {
        dismissal = session_death_notice(node, join->session);
    } else if (!node && join->holding) {
        dismissal.verdict = VERDICT_DEAD;
        dismissal.reason = "it died too long ago to be remembered";
    } else if (!node && !(node = admit(core, id, join, &error))) {
        dismissal.verdict = VERDICT_REFUSED;
        dismissal.reason = error.message;
        log_warning("a node is refused: %s", error.message);
    } else {
        if (join->session <= node->session.number)
            return NULL;
        open_session(core, peer, node, join);
        return node;
    }
    session_dismiss(core, peer, dismissal);
    return NULL;
}

void session_park(struct coordinator *core, struct node *node, const struct agent_poll *poll,
                  bool at_once)
{
    struct session *session = &node->session;
    if (poll->number <= session->poll)
        return;
    session->poll = poll->number;
    session->poll_sent_us = poll->sent_us;
    peer_park(core, session->peer, at_once ? 0 : liveness_parking_us(core));
}

struct node *session_poll(struct coordinator *core, struct peer *peer, struct id id,
                          const struct agent_poll *poll)
{
    struct node *node = node_find(core, id);
    struct dismissal rejoin = {.node = id, .session = poll->session, .verdict = VERDICT_REJOIN};
    /* Whether another epoch's node is dead can be told only from its join, which says what it saw.
     */
    bool known = node && poll->epoch == core->cluster->epoch;
    if (known && !entry_is_live(&node->entry)) {
        session_dismiss(core, peer, session_death_notice(node, poll->session));
    } else if (known && poll->session < node->session.number) {
        return NULL;
    } else if (!known || poll->session > node->session.number || peer != node->session.peer) {
        session_dismiss(core, peer, rejoin);
    } else if (poll->first_report < 1 || poll->first_report > node->session.next_report) {
        session_end(core, node);
        session_dismiss(core, peer, rejoin);
    } else {
        liveness_heard(core, node);
        return node;
    }
    return NULL;
}

void session_goodbye(struct coordinator *core, struct peer *peer, struct id id,
                     const struct goodbye *goodbye)
{
    struct node *node = node_find(core, id);
    char *reason = SCRATCH_TEXT(core, "%s", *goodbye->reason ? goodbye->reason : "it said goodbye");
    text_make_printable(reason);
    if (node)
        node_die(core, node, true, reason);
    session_dismiss(core, peer,
                    (struct dismissal){.node = id, .verdict = VERDICT_DEAD, .reason = reason});
}
