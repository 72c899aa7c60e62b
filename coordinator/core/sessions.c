#include "coordinator/core/sessions.h"

#include "coordinator/core/core.h"
#include "coordinator/core/lineage.h"
#include "coordinator/core/reconcile.h"
#include "protocol/checks.h"

static void dismiss(struct coordinator *core, struct peer *peer, struct dismissal dismissal)
{
    peer_notify(core, peer, &(struct message){MESSAGE_DISMISSAL, .dismissal = dismissal});
}

static struct dismissal death_notice(const struct node *node, int64_t session)
{
    return (struct dismissal){node->entry.id, session,
                              node->progress.removed ? VERDICT_REMOVED : VERDICT_DEAD,
                              node->entry.note};
}

void session_end(struct coordinator *core, struct node *node)
{
    struct session *session = &node->session;
    if (session->peer)
        session->peer->node = NULL;
    outbox_clear(&session->commands);
    outbox_clear(&session->queries);
    *session = (struct session){.number = session->number, .last_query = session->last_query};
    waits_give_up_answers(core, &node->entry);
    node_refresh(core, node);
}

void session_dismiss_dead(struct coordinator *core, struct node *node)
{
    struct peer *peer = node->session.peer;
    if (peer && peer->parked)
        dismiss(core, peer, death_notice(node, node->session.number));
    session_end(core, node);
}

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
    reconcile_begin(node);

    struct welcome welcome = {join->session, core_mark(core),
                              core->liveness.heartbeat_us / MILLISECOND_US};
    peer_notify(core, peer, &(struct message){MESSAGE_WELCOME, .welcome = welcome});
}

void session_join(struct coordinator *core, struct peer *peer, struct id id,
                  const struct join *join)
{
    struct dismissal dismissal = {.node = id, .session = join->session};
    struct node *node = node_find(core, id);
    struct error error;
    if (!lineage_accepts(core, &join->seen, &error)) {
        dismissal.verdict = VERDICT_FOREIGN;
        dismissal.reason = error.message;
    } else if (node && !entry_is_live(&node->entry)) {
        dismissal = death_notice(node, join->session);
    } else if (!node && join->holding) {
        dismissal.verdict = VERDICT_DEAD;
        dismissal.reason = "it died too long ago to be remembered";
    } else if (!node && !(node = admit(core, id, join, &error))) {
        dismissal.verdict = VERDICT_REFUSED;
        dismissal.reason = error.message;
        log_warning("a node is refused: %s", error.message);
    } else {
        if (join->session > node->session.number)
            open_session(core, peer, node, join);
        return;
    }
    dismiss(core, peer, dismissal);
}

static void take_poll(struct coordinator *core, struct node *node, const struct agent_poll *poll)
{
    struct session *session = &node->session;
    bool was_reconciled = session->reconciled;
    liveness_heard(core, node);
    for (int64_t i = session->next_report - poll->first_report; i < poll->reports.count; i++) {
        session->next_report++;
        reconcile_report(core, node, &poll->reports.items[i]);
    }
    EACH (answer, poll->answers)
        waits_take_answer(core, &node->entry, answer);

    if (poll->number <= session->poll)
        return;
    session->poll = poll->number;
    session->poll_sent_us = poll->sent_us;
    bool has_come_alive = session->reconciled && !was_reconciled;
    peer_park(core, session->peer, has_come_alive ? 0 : liveness_parking_us(core));
}

void session_poll(struct coordinator *core, struct peer *peer, struct id id,
                  const struct agent_poll *poll)
{
    struct node *node = node_find(core, id);
    struct dismissal rejoin = {.node = id, .session = poll->session, .verdict = VERDICT_REJOIN};
    /* Whether another epoch's node is dead can be told only from its join, which says what it saw.
     */
    bool known = node && poll->epoch == core->cluster->epoch;
    if (known && !entry_is_live(&node->entry)) {
        dismiss(core, peer, death_notice(node, poll->session));
    } else if (known && poll->session < node->session.number) {
        return;
    } else if (!known || poll->session > node->session.number || peer != node->session.peer) {
        dismiss(core, peer, rejoin);
    } else if (poll->first_report < 1 || poll->first_report > node->session.next_report) {
        session_end(core, node);
        dismiss(core, peer, rejoin);
    } else {
        take_poll(core, node, poll);
    }
}

void session_goodbye(struct coordinator *core, struct peer *peer, struct id id,
                     const struct goodbye *goodbye)
{
    struct node *node = node_find(core, id);
    char *reason = SCRATCH_TEXT(core, "%s", *goodbye->reason ? goodbye->reason : "it said goodbye");
    text_make_printable(reason);
    if (node)
        node_die(core, node, true, reason);
    dismiss(core, peer, (struct dismissal){.node = id, .verdict = VERDICT_DEAD, .reason = reason});
}

void session_command(struct coordinator *core, struct node *node, const struct command *command)
{
    struct session *session = &node->session;
    /* These two are worked out as the inventory comes in, so its item may have gone by already. */
    bool tidies = command->kind == COMMAND_FORGET || command->kind == COMMAND_PURGE;
    if (tidies ? !session->peer : !session->reconciled)
        return;
    session->awaits_store |= command->kind != COMMAND_PREPARE;
    session->only_releases = command->kind == COMMAND_RELEASE &&
                             (session->only_releases || !session->commands.items.count);
    outbox_push(&session->commands, &command_schema, command);
    peer_wake(core, session->peer);
}

/*
 * A removal is often followed at once by a creation, whose prepares would find the poll used up.
 * So releases that nobody waits for stay back for a moment, to go with whatever comes next.
 */
static bool lingers(const struct coordinator *core, const struct session *session)
{
    return session->commands.items.count && session->only_releases && !core->queue.length &&
           !session->queries.items.count && !session->peer->due;
}

static void send_orders(struct coordinator *core, struct node *node, bool with_commands)
{
    struct session *session = &node->session;
    struct message message = {
        MESSAGE_ORDERS, .orders = {.mark = core_mark(core),
                                   .session = session->number,
                                   .poll = session->poll,
                                   .poll_sent_us = session->poll_sent_us,
                                   .heartbeat_ms = core->liveness.heartbeat_us / MILLISECOND_US,
                                   .alive = session->reconciled,
                                   .shut_down = core->exit_us != 0,
                                   .first_command = session->next_command}};
    struct command_list *commands = &message.orders.commands;
    struct query_list *queries = &message.orders.queries;
    commands->items = outbox_peek(&session->commands, &command_schema,
                                  with_commands ? UINT32_MAX : 0, &core->scratch, &commands->count);
    /* A question about a rank must not overtake the command that starts it. */
    bool caught_up = commands->count == session->commands.items.count;
    queries->items = outbox_peek(&session->queries, &query_schema, caught_up ? UINT32_MAX : 0,
                                 &core->scratch, &queries->count);
    if (!commands->count && !queries->count && !session->peer->due)
        return;

    uint32_t queries_taken = queries->count;
    if (!peer_answer(core, session->peer, &message)) {
        /* Commands are bounded; a client's question need not be, and its wait will time out. */
        queries->count = 0;
        peer_answer(core, session->peer, &message);
    }
    node->answered_us = core->now.steady_us;
    session->next_command += commands->count;
    outbox_drop(&session->commands, commands->count);
    outbox_drop(&session->queries, queries_taken);
}

void session_send_early(struct coordinator *core, struct node *node)
{
    struct session *session = &node->session;
    if (session->peer->parked && session->commands.items.count && !session->awaits_store &&
        !lingers(core, session))
        send_orders(core, node, true);
}

bool session_send(struct coordinator *core, struct node *node, bool stored)
{
    struct session *session = &node->session;
    if (stored)
        session->awaits_store = false;
    if (!session->peer->parked)
        return true;
    if (stored && lingers(core, session)) {
        peer_park(core, session->peer, LINGER_US);
        return false;
    }
    send_orders(core, node, stored);
    return true;
}
