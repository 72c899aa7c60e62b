/*
 * Has the kernel end a rank when its supervisor cannot, because it was killed or stopped. Nothing
 * here needs any process of Gangway's to run.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* From now on, the death of this process kills that process group. */
void failsafe_cover_group(pid_t group);

/* The same for every group in which a descendant is now. It reads all of /proc. */
void failsafe_cover_descendants(void);

/* Kills this process at that steady time, even if it is stopped. Zero calls that off. */
void failsafe_set_deadline(int64_t deadline_us);
