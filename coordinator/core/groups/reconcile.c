/*
 * In a session, a report moves an attempt on. In an inventory it is only noted, and the books are
 * squared when the list is complete.
 */
#include "coordinator/core/groups/reconcile.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"

void reconcile_begin(struct node *node)
{
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node)
        hold->listed = BUNDLE_GONE;
}

static void list_bundle(struct coordinator *core, struct node *node, struct hold *hold,
                        const struct bundle_report *report)
{
    if (!hold)
        hold = hold_adopt_orphan(core, node, report);
    hold->listed = report->status;
}

static void take_bundle_report(struct coordinator *core, struct hold *hold,
                               enum bundle_status status)
{
    if (hold->state == HOLD_RELEASING) {
        if (status == BUNDLE_GONE)
            hold_gone(core, hold);
    } else if (status == BUNDLE_PREPARED) {
        attempt_prepared(core, hold);
    } else if (status == BUNDLE_COMMITTED) {
        attempt_committed(core, hold);
    } else if (hold->state == HOLD_PREPARING || hold->state == HOLD_PREPARED) {
        attempt_abort(core, hold->group, hold->node, "refused to prepare a bundle");
    } else {
        group_lose_hold(core, hold, STOP_FAILURE,
                        SCRATCH_TEXT(core, "node %s refused bundle %u", hold->node->entry.name,
                                     hold->terms->key.index));
    }
}

/* A placement that was stored counts as committed, so whatever the agent lacks of it is sent again.
 */
static void restore_hold(struct coordinator *core, struct hold *hold)
{
    if (hold->listed == BUNDLE_COMMITTED || hold->listed == BUNDLE_RELEASING) {
        take_bundle_report(core, hold, hold->listed);
        return;
    }
    if (hold->listed != BUNDLE_PREPARED)
        hold_send_prepare(core, hold);
    if (hold->state != HOLD_COMMITTED)
        hold->state = HOLD_COMMITTING;
    hold_send_commit(core, hold);
}

void reconcile_finish(struct coordinator *core, struct node *node)
{
    node->session.reconciled = true;
    /* Releases go first: what is prepared again may need their room. */
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node) {
        if (hold->state == HOLD_RELEASING && hold->listed == BUNDLE_GONE)
            hold_gone(core, hold);
        else if (hold->state == HOLD_RELEASING)
            session_command(core, node,
                            &(struct command){COMMAND_RELEASE, .release = hold->terms->key});
    }
    EACH_IN_CHAIN (hold, node->holds, struct hold, of_node)
        if (hold->state != HOLD_RELEASING)
            restore_hold(core, hold);
}

void reconcile_bundle(struct coordinator *core, struct node *node,
                      const struct bundle_report *report)
{
    struct hold *hold = hold_find(core, &report->key);
    if (hold && hold->node != node)
        return;
    if (!node->session.reconciled)
        list_bundle(core, node, hold, report);
    else if (hold && hold->state == HOLD_RELEASING && report->status == BUNDLE_RELEASING)
        hold_shrink(core, hold, report);
    else if (hold)
        take_bundle_report(core, hold, report->status);
}
