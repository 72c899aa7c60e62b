/*
 * In a session, a report moves an attempt on. In an inventory it is only noted, and the books are
 * squared when the list is complete.
 */
#include "coordinator/core/groups/reconcile.h"
#include "coordinator/core/cluster/sessions.h"
#include "coordinator/core/groups/allocations.h"
#include "coordinator/core/groups/groups.h"
#include "coordinator/core/groups/partings.h"
#include "coordinator/core/groups/two_phase_commit.h"
#include "coordinator/core/state/state.h"

void reconcile_begin(struct node *node)
{
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
        allocation->listed = BUNDLE_GONE;
}

static void list_bundle(struct coordinator *core, struct node *node, struct allocation *allocation,
                        const struct bundle_report *report)
{
    if (!allocation)
        allocation = allocation_adopt_orphan(core, node, report);
    allocation->listed = report->status;
}

static void take_bundle_report(struct coordinator *core, struct allocation *allocation,
                               enum bundle_status status)
{
    if (allocation->state == ALLOCATION_RELEASING) {
        if (status == BUNDLE_GONE)
            allocation_gone(core, allocation);
    } else if (status == BUNDLE_PREPARED) {
        attempt_prepared(core, allocation);
    } else if (status == BUNDLE_COMMITTED) {
        attempt_committed(core, allocation);
    } else if (allocation->state == ALLOCATION_PREPARING ||
               allocation->state == ALLOCATION_PREPARED) {
        attempt_abort(core, allocation->group, allocation->node, "refused to prepare a bundle");
    } else {
        group_lose_allocation(core, allocation, STOP_FAILURE,
                              SCRATCH_TEXT(core, "node %s refused bundle %u",
                                           allocation->node->entry.name,
                                           allocation->terms->key.index));
    }
}

/* A placement that was stored counts as committed, so whatever the agent lacks of it is sent again.
 */
static void restore_allocation(struct coordinator *core, struct allocation *allocation)
{
    if (allocation->listed == BUNDLE_COMMITTED || allocation->listed == BUNDLE_RELEASING) {
        take_bundle_report(core, allocation, allocation->listed);
        return;
    }
    if (allocation->listed != BUNDLE_PREPARED)
        allocation_send_prepare(core, allocation);
    if (allocation->state != ALLOCATION_COMMITTED)
        allocation->state = ALLOCATION_COMMITTING;
    allocation_send_commit(core, allocation);
}

void reconcile_finish(struct coordinator *core, struct node *node)
{
    node->session.reconciled = true;
    partings_end_of_gone(core, node);
    /* Releases go first: what is prepared again may need their room. */
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node) {
        if (allocation->state == ALLOCATION_RELEASING && allocation->listed == BUNDLE_GONE)
            allocation_gone(core, allocation);
        else if (allocation->state == ALLOCATION_RELEASING)
            session_command(core, node,
                            &(struct command){COMMAND_RELEASE, .release = allocation->terms->key});
    }
    EACH_IN_CHAIN (allocation, node->allocations, struct allocation, of_node)
        if (allocation->state != ALLOCATION_RELEASING)
            restore_allocation(core, allocation);
}

void reconcile_bundle(struct coordinator *core, struct node *node,
                      const struct bundle_report *report)
{
    struct allocation *allocation = allocation_find(core, &report->key);
    if (allocation && allocation->node != node)
        return;
    if (!node->session.reconciled)
        list_bundle(core, node, allocation, report);
    else if (allocation && allocation->state == ALLOCATION_RELEASING &&
             report->status == BUNDLE_RELEASING)
        allocation_shrink(core, allocation, report);
    else if (allocation)
        take_bundle_report(core, allocation, report->status);
}
