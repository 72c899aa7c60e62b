#include "coordinator/core/core.h"

#define RESERVING_US (500 * MILLISECOND_US)

int64_t overtime_until_us(const struct coordinator *core, struct overtime *overtime,
                          const struct group *group, bool reserving)
{
    int64_t now_us = core->now.steady_us;
    overtime->began_us = overtime->began_us ?: now_us;
    if (group && group_has_evicted(core, group) &&
        now_us - overtime->began_us < core->options.earmark_limit_ms * MILLISECOND_US)
        return now_us + RESERVING_US;
    reserving |= group && (group->phase != ATTEMPT_NONE || core->holds.releasing.count);
    if (!reserving || overtime->used_up)
        return 0;
    overtime->used_up = true;
    return now_us + RESERVING_US;
}
