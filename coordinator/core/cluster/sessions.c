/* Commands wait in the session's outbox, and go out as the answer to the agent's parked poll. */
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/schedule/queue.h"
#include "coordinator/core/state/state.h"

void session_dismiss(struct coordinator *core, struct peer *peer, struct dismissal dismissal)
{
    peer_notify(core, peer, &(struct message){MESSAGE_DISMISSAL, .dismissal = dismissal});
}

struct dismissal session_death_notice(const struct node *node, int64_t session)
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
    RECORD(core, NODE_SESSION_ENDED, .subject = &node->entry);
    node_refresh(core, node);
}

void session_dismiss_dead(struct coordinator *core, struct node *node)
{
    struct peer *peer = node->session.peer;
    if (peer && peer->parked)
        session_dismiss(core, peer, session_death_notice(node, node->session.number));
    session_end(core, node);
}

bool session_command_later(struct node *node, const struct command *command)
{
    struct session *session = &node->session;
    /* These two are worked out as the inventory comes in, so its item may have gone by already. */
    bool tidies = command->kind == COMMAND_FORGET || command->kind == COMMAND_PURGE;
    if (tidies ? !session->peer : !session->reconciled)
        return false;
    if (command->kind != COMMAND_PREPARE)
        session->gated = session->commands.items.count + 1;
    if (command->kind == COMMAND_RELEASE && session->releases == session->commands.items.count)
        session->releases++;
    outbox_push(&session->commands, &command_schema, command);
    return true;
}

void session_command(struct coordinator *core, struct node *node, const struct command *command)
{
    if (session_command_later(node, command))
        peer_wake(core, node->session.peer);
}

/*
 * A removal is often followed at once by a creation, whose prepares would find the poll used up.
 * So releases that nobody waits for stay back for a moment, to go with whatever comes next.
 */
static bool lingers(const struct coordinator *core, const struct session *session, uint32_t ready)
{
    return ready && ready <= session->releases && !core->queue->length &&
           !session->queries.items.count && !session->peer->due;
}

static void send_orders(struct coordinator *core, struct node *node, uint32_t most_commands)
{
    struct session *session = &node->session;
    struct message message = {
        MESSAGE_ORDERS, .orders = {.mark = core_mark(core),
                                   .session = session->number,
                                   .poll = session->poll,
                                   .poll_sent_us = session->poll_sent_us,
                                   .heartbeat_ms = core->liveness->heartbeat_us / MILLISECOND_US,
                                   .alive = session->reconciled,
                                   .shut_down = core->exit_us != 0,
                                   .first_command = session->next_command}};
    struct command_list *commands = &message.orders.commands;
    struct query_list *queries = &message.orders.queries;
    commands->items = outbox_peek(&session->commands, &command_schema, most_commands,
                                  &core->work->scratch, &commands->count);
    /* A question about a rank must not overtake the command that starts it. */
    bool caught_up = commands->count == session->commands.items.count;
    queries->items = outbox_peek(&session->queries, &query_schema, caught_up ? UINT32_MAX : 0,
                                 &core->work->scratch, &queries->count);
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
    gate_pass(&session->gate, commands->count);
    session->gated -= MIN(session->gated, commands->count);
    session->releases -= MIN(session->releases, commands->count);
    outbox_drop(&session->queries, queries_taken);
}

bool session_send(struct coordinator *core, struct node *node)
{
    struct session *session = &node->session;
    uint32_t count = session->commands.items.count;
    uint32_t ready = (uint32_t)gate_update(core, &session->gate, count);
    if (ready >= session->gated && !journal_is_failing(core))
        ready = count;
    if (!session->peer->parked)
        return true;
    if (lingers(core, session, ready)) {
        peer_park(core, session->peer, LINGER_US);
        return false;
    }
    send_orders(core, node, ready);
    return !session->peer->parked || !count;
}
