/* Time. Cores are handed an instant and never read a clock. */
#pragma once

#include "common/text.h"

#include <stdint.h>

#define MILLISECOND_US INT64_C(1000)
#define SECOND_US INT64_C(1000000)
#define NEVER_US INT64_MAX
#define MAX_TIME_MS (INT64_C(1) << 47) /* in the year 6429 */
#define MAX_DURATION_MS (MAX_DURATION_DAYS * INT64_C(86400000))

struct instant {
    int64_t steady_us; /* CLOCK_BOOTTIME: never steps, and counts time spent suspended */
    int64_t wall_ms;   /* since 1970, for people and for what must outlast a restart */
};

struct instant clock_now(void);

/* 2026-01-31T12:00:00.000Z */
struct short_text time_text(int64_t wall_ms);

/* 500ms, 2.5s, 5m, 2h30m, 3d4h */
struct short_text duration_text(int64_t duration_ms);
