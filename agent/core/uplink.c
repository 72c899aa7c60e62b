/*
 * The agent's side of its sessions with the coordinator: join, poll, obey verdicts, say goodbye.
 *
 *     no session -> join -> awaits welcome -> in session -> no session
 *
 * A session ends with its link, a gap in the commands, a new epoch or a verdict. That stops no
 * rank: only a DEAD or REMOVED verdict, or an order to shut down, does.
 */
#include "agent/core/state.h"

#include "common/log.h"
#include "common/memory.h"

#include <stdio.h>
#include <sys/param.h>

#define AT_ONCE_US INT64_MIN

enum {
    ASSUMED_HEARTBEAT_MS = 500,
    MIN_HEARTBEAT_MS = 10,
    MAX_HEARTBEAT_MS = 60 * 1000,
    FIRST_JOIN_PATIENCE_MS = 1000,
    MAX_JOIN_PATIENCE_MS = 8000,
    GOODBYE_RETRY_MS = 500,
    GOODBYE_PATIENCE_MS = 2000,
};

/* Ends the session, if there is one. The next join goes out at `due_us`. */
static void rejoin(struct agent *agent, int64_t due_us)
{
    struct uplink *uplink = &agent->uplink;
    agent->status.in_session = false;
    agent->status.alive = false;
    uplink->awaits_welcome = false;
    uplink->join_due_us = due_us;
    uplink->join_patience_us = FIRST_JOIN_PATIENCE_MS * MILLISECOND_US;
    outbox_clear(&uplink->reports);
    inquiries_drop(agent);
}

void uplink_init(struct uplink *uplink)
{
    uplink->heartbeat_us = ASSUMED_HEARTBEAT_MS * MILLISECOND_US;
    uplink->renewal_allowed_us = AT_ONCE_US;
}

void agent_link_up(struct agent *agent, const char *local, const char *remote)
{
    struct uplink *uplink = &agent->uplink;
    uplink->up = true;
    snprintf(uplink->local, sizeof(uplink->local), "%s", local);
    snprintf(uplink->remote, sizeof(uplink->remote), "%s", remote);
    uplink->goodbye_due_us = AT_ONCE_US;
    rejoin(agent, AT_ONCE_US);
}

void agent_link_down(struct agent *agent)
{
    agent->uplink.up = false;
    rejoin(agent, AT_ONCE_US);
}

void agent_leave(struct agent *agent, const char *reason, bool at_once)
{
    if (!agent->leaving) {
        log_info("leaving the cluster: %s", reason);
        agent->leaving = must_copy_text(reason);
        agent->leaving[strnlen(reason, MAX_NAME_BYTES)] = '\0';
        text_make_printable(agent->leaving);
    }
    held_leases_stop_all(agent, at_once);
}

/* Asks again at each heartbeat, so that the coordinator does not take the node for silent. */
static void keep_trying(struct agent *agent, struct instant now, const char *why)
{
    if (!agent->uplink.complained)
        log_warning("cannot join, and will keep trying while any ranks run on: %s", why);
    agent->uplink.complained = true;
    rejoin(agent, now.steady_us + agent->uplink.heartbeat_us);
}

/* Someone is waiting to hear how the start went; but later, ranks may depend on this process. */
static void turned_away(struct agent *agent, struct instant now, const struct error *why)
{
    if (agent->status.was_alive) {
        keep_trying(agent, now, why->message);
        return;
    }
    agent->status.failure = *why;
    agent->uplink.may_be_known = false;
    rejoin(agent, NEVER_US);
    agent_leave(agent, "it could not join", false);
}

/* Starts again as a node that holds nothing. No process may be left. */
static void renew(struct agent *agent, struct instant now)
{
    struct uplink *uplink = &agent->uplink;
    rejoin(agent, uplink->renewal_allowed_us);
    uplink->renewal_allowed_us = MAX(now.steady_us, uplink->join_due_us) + uplink->heartbeat_us;
    uplink->declared_dead = false;
    uplink->may_be_known = false;
    holdings_drop(agent);
    agent->status.node = agent->io.new_id(agent->io.context);
}

static void note_heartbeat(struct uplink *uplink, int64_t heartbeat_ms)
{
    uplink->heartbeat_us =
        MIN(MAX(heartbeat_ms, MIN_HEARTBEAT_MS), MAX_HEARTBEAT_MS) * MILLISECOND_US;
}

/* Its successor has been heard, though it may not know of that. */
static bool is_deposed(const struct agent *agent, const struct store_mark *mark)
{
    return id_equal(mark->cluster, agent->identity.seen.cluster) &&
           mark->epoch < agent->identity.seen.epoch;
}

static void on_welcome(struct agent *agent, const struct welcome *welcome)
{
    struct uplink *uplink = &agent->uplink;
    if (!uplink->awaits_welcome || welcome->session != uplink->session ||
        is_deposed(agent, &welcome->mark))
        return;
    log_info("joined as node %s, in epoch %lld", id_short_text(agent->status.node).text,
             (long long)welcome->mark.epoch);
    agent->status.in_session = true;
    uplink->awaits_welcome = false;
    uplink->complained = false;
    uplink->poll = 0;
    uplink->next_command = 1;
    uplink->next_report = 1;
    note_heartbeat(uplink, welcome->heartbeat_ms);
    identity_note_mark(agent, &welcome->mark);
    identity_save_mark(agent);
    holdings_report(agent);
}

static bool is_this_epoch(const struct agent *agent, const struct store_mark *mark)
{
    return id_equal(mark->cluster, agent->identity.seen.cluster) &&
           mark->epoch == agent->identity.seen.epoch;
}

static void note_contact(struct agent *agent, const struct orders *orders)
{
    struct uplink *uplink = &agent->uplink;
    uplink->poll_answered |= orders->poll == uplink->poll;
    int64_t sent_us = MIN(orders->poll_sent_us, uplink->poll_sent_us);
    if (sent_us > agent->contact_us) {
        agent->contact_us = sent_us;
        agent->io.contact(agent->io.context, sent_us);
    }
}

static void on_orders(struct agent *agent, struct instant now, const struct orders *orders)
{
    struct uplink *uplink = &agent->uplink;
    if (!agent->status.in_session || orders->session != uplink->session ||
        !is_this_epoch(agent, &orders->mark))
        return;
    note_contact(agent, orders);
    note_heartbeat(uplink, orders->heartbeat_ms);
    identity_note_mark(agent, &orders->mark);
    if (orders->shut_down)
        agent_leave(agent, "the cluster is stopping", false);
    if (orders->first_command > uplink->next_command) {
        log_warning("some commands were lost; joining again");
        rejoin(agent, AT_ONCE_US);
        return;
    }
    agent->status.alive |= orders->alive;
    agent->status.was_alive |= orders->alive;

    int64_t number = orders->first_command;
    EACH (command, orders->commands) {
        if (number++ == uplink->next_command) {
            uplink->next_command++;
            holdings_apply(agent, now, command);
        }
    }
    EACH (query, orders->queries)
        inquiry_accept(agent, now, query);
}

static void on_foreign(struct agent *agent, struct instant now, const char *reason)
{
    if (agent->processes || held_leases_can_launch(agent) || agent->leaving) {
        keep_trying(agent, now, reason);
        return;
    }
    log_warning("dropping what this node held, to join afresh: %s", reason);
    agent->identity = (struct remembered){0};
    renew(agent, now);
}

static void on_dismissal(struct agent *agent, struct instant now, const struct dismissal *dismissal)
{
    struct uplink *uplink = &agent->uplink;
    if (!id_equal(dismissal->node, agent->status.node))
        return;
    if (uplink->saying_goodbye) {
        agent->status.finished |= dismissal->verdict != VERDICT_REJOIN;
        return;
    }
    if (dismissal->session != uplink->session || uplink->declared_dead)
        return;
    struct error error;
    switch (dismissal->verdict) {
    case VERDICT_REJOIN:
        if (agent->status.in_session)
            rejoin(agent, AT_ONCE_US);
        break;
    case VERDICT_DEAD:
        log_warning("declared dead, so the ranks are stopped: %s", dismissal->reason);
        uplink->declared_dead = true;
        rejoin(agent, NEVER_US);
        held_leases_stop_all(agent, false);
        break;
    case VERDICT_FOREIGN:
        on_foreign(agent, now, dismissal->reason);
        break;
    case VERDICT_REMOVED:
        /* The ranks count as gone already, and their next attempt may be starting: no grace. */
        uplink->declared_dead = true;
        rejoin(agent, NEVER_US);
        agent_leave(agent, "the node was removed", true);
        break;
    case VERDICT_REFUSED:
        error_set(&error, ERROR_REFUSED, "%s", dismissal->reason);
        turned_away(agent, now, &error);
        break;
    }
}

static void on_beacon(struct agent *agent, const struct beacon *beacon)
{
    if (!agent->status.in_session)
        return;
    if (!is_this_epoch(agent, &beacon->mark))
        rejoin(agent, AT_ONCE_US);
    else if (beacon->shut_down)
        agent_leave(agent, "the cluster is stopping", false);
}

void agent_receive(struct agent *agent, struct instant now, struct bytes bytes)
{
    if (agent->status.finished)
        return;
    struct arena arena = {0};
    struct envelope envelope;
    struct error error;
    if (!message_decode(bytes, &arena, &envelope, &error)) {
        if (error.code == ERROR_VERSION)
            turned_away(agent, now, &error);
        else
            log_warning("ignoring a message from the coordinator: %s", error.message);
    } else if (envelope.body.kind == MESSAGE_WELCOME) {
        on_welcome(agent, &envelope.body.welcome);
    } else if (envelope.body.kind == MESSAGE_ORDERS) {
        on_orders(agent, now, &envelope.body.orders);
    } else if (envelope.body.kind == MESSAGE_DISMISSAL) {
        on_dismissal(agent, now, &envelope.body.dismissal);
    } else if (envelope.body.kind == MESSAGE_BEACON) {
        on_beacon(agent, &envelope.body.beacon);
    }
    arena_clear(&arena);
}

/* A message that cannot be encoded is lost, which the protocol mends like any other loss. */
static void transmit(struct agent *agent, const struct message *message)
{
    struct buffer buffer = {0};
    struct error error;
    if (message_encode(agent->status.node, message, &buffer, &error))
        agent->io.send(agent->io.context, buffer_bytes(&buffer));
    else
        log_error("cannot send to the coordinator: %s", error.message);
    buffer_free(&buffer);
}

static struct node_spec spec_on_this_link(const struct agent *agent)
{
    const struct uplink *uplink = &agent->uplink;
    struct node_spec spec = *agent->spec;
    spec.head_address = uplink->remote;
    spec.local = strcmp(uplink->local, uplink->remote) == 0 || host_is_loopback(uplink->remote);
    spec.beside_head = spec.local && !*spec.address;
    if (!*spec.address)
        spec.address = uplink->local;
    return spec;
}

static int64_t join_turn(struct agent *agent, struct instant now)
{
    struct uplink *uplink = &agent->uplink;
    if (now.steady_us < uplink->join_due_us)
        return uplink->join_due_us;
    struct error error;
    if (!identity_save_id(agent, &error)) {
        turned_away(agent, now, &error);
        return now.steady_us;
    }
    transmit(agent,
             &(struct message){MESSAGE_JOIN, .join = {.session = ++uplink->session,
                                                      .spec = spec_on_this_link(agent),
                                                      .predecessors = identity_predecessors(agent),
                                                      .seen = agent->identity.seen,
                                                      .holding = agent->bundles || agent->leases}});
    uplink->may_be_known = true;
    uplink->awaits_welcome = true;
    uplink->join_due_us = now.steady_us + uplink->join_patience_us;
    uplink->join_patience_us =
        MIN(2 * uplink->join_patience_us, MAX_JOIN_PATIENCE_MS * MILLISECOND_US);
    return uplink->join_due_us;
}

static bool has_mail(const struct agent *agent)
{
    return agent->uplink.reports.items.count || agent->ready_inquiries.count;
}

static bool is_ready_to_go(const struct agent *agent)
{
    return agent->leaving && agent->processes == 0 && !has_mail(agent);
}

static int64_t poll_turn(struct agent *agent, struct instant now)
{
    struct uplink *uplink = &agent->uplink;
    struct arena arena = {0};
    struct agent_poll poll = {.epoch = agent->identity.seen.epoch,
                              .session = uplink->session,
                              .number = uplink->poll + 1,
                              .sent_us = now.steady_us,
                              .first_report = uplink->next_report,
                              .answers = inquiries_answer(agent, now, &arena)};
    poll.reports.items =
        outbox_peek(&uplink->reports, &report_schema, UINT32_MAX, &arena, &poll.reports.count);
    if (poll.reports.count || poll.answers.count || uplink->poll_answered ||
        now.steady_us >= uplink->poll_sent_us + 2 * uplink->heartbeat_us) {
        poll.usage = usage_take_due(agent, now, &arena);
        transmit(agent, &(struct message){MESSAGE_AGENT_POLL, .agent_poll = poll});
        outbox_drop(&uplink->reports, poll.reports.count);
        uplink->next_report += poll.reports.count;
        uplink->poll = poll.number;
        uplink->poll_sent_us = now.steady_us;
        uplink->poll_answered = false;
    }
    arena_clear(&arena);
    if (has_mail(agent) || is_ready_to_go(agent))
        return now.steady_us;
    return uplink->poll_sent_us + 2 * uplink->heartbeat_us;
}

static int64_t goodbye_turn(struct agent *agent, struct instant now)
{
    struct uplink *uplink = &agent->uplink;
    if (!uplink->saying_goodbye) {
        rejoin(agent, NEVER_US);
        uplink->saying_goodbye = true;
        uplink->goodbye_ends_us = now.steady_us + GOODBYE_PATIENCE_MS * MILLISECOND_US;
    }
    if (!uplink->may_be_known || now.steady_us >= uplink->goodbye_ends_us) {
        agent->status.finished = true;
        return NEVER_US;
    }
    if (!uplink->up)
        return uplink->goodbye_ends_us;
    if (now.steady_us >= uplink->goodbye_due_us) {
        transmit(agent, &(struct message){MESSAGE_GOODBYE, .goodbye = {agent->leaving}});
        uplink->goodbye_due_us = now.steady_us + GOODBYE_RETRY_MS * MILLISECOND_US;
    }
    return MIN(uplink->goodbye_due_us, uplink->goodbye_ends_us);
}

int64_t uplink_turn(struct agent *agent, struct instant now)
{
    struct uplink *uplink = &agent->uplink;
    if (is_ready_to_go(agent))
        return goodbye_turn(agent, now);
    if (uplink->declared_dead && agent->processes == 0)
        renew(agent, now);
    if (uplink->declared_dead || !uplink->up)
        return NEVER_US;
    return agent->status.in_session ? poll_turn(agent, now) : join_turn(agent, now);
}
