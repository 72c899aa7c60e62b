/* A line remembers how far it has been searched, so that its long groups are looked at once. */
#include "coordinator/core/schedule/stand_ins.h"
#include "coordinator/core/schedule/ends.h"

static struct group *find_short(const struct coordinator *core, struct line *line, int64_t until_ms)
{
    int64_t now_ms = core->now.wall_ms;
    if (!line->searched || line->shortest_searched_ms <= until_ms - now_ms) {
        line->searched = NULL;
        line->shortest_searched_ms = NO_END;
    }
    for (struct chain_link *link = line->searched ? line->searched->next : line->groups.first; link;
         link = link->next) {
        struct group *group = CONTAINER_OF(link, struct group, in_line);
        int64_t end_ms = group_end_if_placed(core, group);
        core->work->steps++;
        if (end_ms <= until_ms)
            return group;
        line->searched = link;
        line->shortest_searched_ms = MIN(line->shortest_searched_ms, end_ms - now_ms);
    }
    return NULL;
}

/* Puts it at the place of the group that it stands for now, or ends it if there is none. */
static struct group *relist(struct coordinator *core, struct stand_in *stand_in)
{
    struct line *line = stand_in->line;
    struct group *group = find_short(core, line, line->until_ms);
    if (!group || group == line_first(line)) {
        int64_t until_ms = line->until_ms;
        queue_seek_stand_ins(core, line, 0);
        line->until_ms = until_ms; /* for those that are still to come */
        return NULL;
    }
    group->guaranteed = line->access == ACCESS_GUARANTEED;
    waitlist_remove(&core->queue->stand_ins, &stand_in->waiter);
    stand_in->waiter.order = group_order(group);
    waitlist_insert(&core->queue->stand_ins, &stand_in->waiter);
    return group;
}

struct group *stand_in_next(struct coordinator *core, const struct waiter *before)
{
    for (struct waiter *first; (first = waitlist_next(&core->queue->stand_ins, NULL, NULL));) {
        struct queue_order order = first->order;
        if (before && queue_order_compare(before->order, order) <= 0)
            break;
        struct group *group = relist(core, CONTAINER_OF(first, struct stand_in, waiter));
        if (group && queue_order_compare(group_order(group), order) == 0)
            return group;
    }
    return NULL;
}

static void search_anew(struct coordinator *core, struct line *line)
{
    line->searched = NULL;
    if (line->until_ms || line_may_be_split(core, line))
        queue_relist(core->queue, line, true);
}

void stand_ins_follow_job(struct coordinator *core, const struct group *group)
{
    const struct job *job = group->line ? group_own_job(group) : NULL;
    if (job && job->launch)
        search_anew(core, group->line);
}

void stand_ins_follow_all(struct coordinator *core)
{
    for (struct line *line = queue_next_line(core, NULL); line;) {
        struct queue_order order = line->waiter.order;
        search_anew(core, line);
        line = queue_next_line(core, &order);
    }
}
