/*
 * A timeout that would undo a request lets it take room that it has already found: so a timeout of
 * zero means "if there is room", and nothing is preempted in vain.
 */
#pragma once

#include "coordinator/core/timers.h"

struct group;

struct overtime {
    int64_t began_us;
    bool used_up;
};

/*
 * When the timeout has passed: the time at which to ask again, or zero to time out now. `group` is
 * the one that would be removed, or NULL. `reserving` says that leases are being taken or freed.
 */
int64_t overtime_until_us(const struct coordinator *core, struct overtime *overtime,
                          const struct group *group, bool reserving);
