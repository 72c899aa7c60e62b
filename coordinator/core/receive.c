/*
 * Takes a message apart, and gives each call or report in it to its layer. What one of them sets
 * off is handed on before the next is looked at.
 */
#include "coordinator/core/receive.h"
#include "coordinator/core/api/calls.h"
#include "coordinator/core/api/connections.h"
#include "coordinator/core/api/operations.h"
#include "coordinator/core/api/users.h"
#include "coordinator/core/api/waits.h"
#include "coordinator/core/cluster/health.h"
#include "coordinator/core/cluster/joining.h"
#include "coordinator/core/cluster/liveness.h"
#include "coordinator/core/cluster/nodes.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/coordinator.h"
#include "coordinator/core/groups/reconcile.h"
#include "coordinator/core/jobs/hangs.h"
#include "coordinator/core/jobs/launches.h"
#include "coordinator/core/jobs/retention.h"
#include "coordinator/core/jobs/usage.h"
#include "coordinator/core/state/state.h"
#include "coordinator/core/turn.h"

static void refuse_version(struct coordinator *core, struct peer *peer,
                           const struct envelope *envelope)
{
    if (peer->principal.kind == PRINCIPAL_CLUSTER) {
        peer->incompatible = envelope->sender;
        liveness_set_incompatible(core, envelope->sender,
                                  envelope->version ? envelope->version : -1);
    }
    peer_notify(core, peer, &(struct message){.kind = MESSAGE_NONE});
}

/* Gives a report to the layer that it concerns. Those that open a session are its inventory. */
static void take_report(struct coordinator *core, struct node *node, const struct report *report)
{
    bool inventory = !node->session.reconciled;
    if (report->kind == REPORT_BUNDLE) {
        reconcile_bundle(core, node, &report->bundle);
    } else if (report->kind == REPORT_LEASE) {
        usage_take_lease(core, node, &report->lease);
        if (!launch_take_report(core, node, &report->lease) && inventory)
            session_command(core, node,
                            &(struct command){COMMAND_FORGET, .forget = report->lease.key});
    } else if (report->kind == REPORT_HEALTH) {
        health_take_report(core, node, &report->health);
    } else if (report->kind == REPORT_SILENCE) {
        hang_take_report(core, node, &report->silence);
    } else if (report->kind == REPORT_KEPT) {
        retention_check_output(core, node, report->kept.id);
    } else if (report->kind == REPORT_LISTED && inventory) {
        reconcile_finish(core, node);
        turn_hand_on(core);
        health_review(core, node);
        turn_hand_on(core);
        launches_reconcile(core, node);
        node_refresh(core, node);
    }
    turn_hand_on(core);
}

static void take_join(struct coordinator *core, struct peer *peer, struct id sender,
                      const struct join *join)
{
    struct node *node = session_join(core, peer, sender, join);
    if (!node)
        return;
    health_forget(node);
    reconcile_begin(node);
    launches_expect_inventory(node);
}

static void take_agent_poll(struct coordinator *core, struct peer *peer, struct id sender,
                            const struct agent_poll *poll)
{
    struct node *node = session_poll(core, peer, sender, poll);
    if (!node)
        return;
    turn_hand_on(core);
    struct session *session = &node->session;
    bool was_reconciled = session->reconciled;
    for (int64_t i = session->next_report - poll->first_report; i < poll->reports.count; i++) {
        session->next_report++;
        take_report(core, node, &poll->reports.items[i]);
    }
    if (poll->number > session->poll) {
        EACH (usage, poll->usage)
            usage_take_report(core, node, usage);
    }
    EACH (answer, poll->answers)
        waits_take_answer(core, &node->entry, answer);
    session_park(core, node, poll, session->reconciled && !was_reconciled);
}

/* False if it must wait for the history. */
static bool take_call(struct coordinator *core, struct peer *peer, const struct held_call *held)
{
    if (call_shows(&held->call))
        turn_schedule(core);
    else
        turn_settle(core);
    bool served = call_serve(core, peer, &held->call, held->in_newest_poll);
    turn_hand_on(core);
    arena_clear(&core->work->scratch);
    return served;
}

bool receive_held_call(struct coordinator *core, struct peer *peer)
{
    uint32_t count;
    struct held_call first = *(struct held_call *)outbox_peek(&peer->held, &held_call_schema, 1,
                                                              &core->work->scratch, &count);
    bool served = take_call(core, peer, &first);
    outbox_drop(&peer->held, served);
    return served;
}

void receive_held_calls(struct coordinator *core, struct peer *peer)
{
    while (peer->held.items.count && receive_held_call(core, peer))
        continue;
}

static void take_client_poll(struct coordinator *core, struct peer *peer, struct id sender,
                             const struct client_poll *poll)
{
    struct identity identity;
    struct error error;
    if (!access_identify(core, peer->principal, &identity, &error)) {
        peer_shut_out(core, peer, &error);
        return;
    }
    if (!access_may_speak_as(core, peer, &identity, sender)) {
        log_warning("a connection of %s is closed: its client id is another's",
                    identity_name(&identity));
        peer_close(core, peer);
        return;
    }
    bool is_newest;
    if (!calls_accept_poll(core, peer, sender, poll, &is_newest))
        return;
    EACH (call, poll->calls) {
        struct held_call held = {*call, is_newest};
        if (peer->held.items.count || !take_call(core, peer, &held))
            outbox_push(&peer->held, &held_call_schema, &held);
    }
}

/* False if it is no message for a coordinator, or a node's without the cluster's token. */
static bool dispatch(struct coordinator *core, struct peer *peer, const struct envelope *envelope)
{
    const struct message *body = &envelope->body;
    if (!id_is_set(envelope->sender))
        return false;
    if (peer->principal.kind != PRINCIPAL_CLUSTER && body->kind != MESSAGE_CLIENT_POLL)
        return false;
    if (body->kind == MESSAGE_JOIN)
        take_join(core, peer, envelope->sender, &body->join);
    else if (body->kind == MESSAGE_AGENT_POLL)
        take_agent_poll(core, peer, envelope->sender, &body->agent_poll);
    else if (body->kind == MESSAGE_GOODBYE)
        session_goodbye(core, peer, envelope->sender, &body->goodbye);
    else if (body->kind == MESSAGE_CLIENT_POLL)
        take_client_poll(core, peer, envelope->sender, &body->client_poll);
    else
        return false;
    return true;
}

void coordinator_receive(struct coordinator *core, struct instant now, uint32_t connection,
                         struct principal principal, struct bytes bytes)
{
    turn_advance(core, now);
    if (peer_is_closing(core, connection))
        return;
    struct peer *peer = peer_get(core, connection);
    peer->principal = principal;
    struct envelope envelope;
    struct error error = {ERROR_INVALID, "it is not for a coordinator"};
    bool decoded = message_decode(bytes, &core->received, &envelope, &error);
    if (error.code == ERROR_VERSION) {
        refuse_version(core, peer, &envelope);
    } else if (!decoded || !dispatch(core, peer, &envelope)) {
        log_warning("a connection is closed for a bad message: %s", error.message);
        peer_close(core, peer);
    }
    turn_hand_on(core);
    arena_clear(&core->received);
    arena_clear(&core->work->scratch);
}

bool coordinator_admits(const struct coordinator *core, struct principal principal)
{
    struct identity identity;
    return access_identify(core, principal, &identity, NULL) && !identity.orphaned;
}

void coordinator_disconnected(struct coordinator *core, struct instant now, uint32_t connection,
                              bool by_peer)
{
    turn_advance(core, now);
    struct peer *peer = peer_find(core, connection);
    if (peer)
        peer_forget(core, peer, by_peer);
    turn_hand_on(core);
}
