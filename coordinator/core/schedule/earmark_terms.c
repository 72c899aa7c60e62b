/*
 * An earmark lasts for the limit. After one has expired, the next lasts twice as long, or twice the
 * time since that one began if that is more. So it soon outlasts any work that ends.
 */
#include "coordinator/core/schedule/earmark_terms.h"

#define LONGEST_LIMIT_US (MAX_DURATION_MS * MILLISECOND_US)

enum {
    MOST_LIMITS_FROM_EXPERIENCE = 256, /* 64 hours, at the default limit */
};

void earmark_keep(const struct coordinator *core, struct earmark *earmark, uint32_t expired)
{
    int64_t now_us = core->now.steady_us;
    if (earmark->until_us > now_us)
        return;
    int64_t first_us = core->options.earmark_limit_ms * MILLISECOND_US;
    int64_t limit_us = first_us;
    for (uint32_t i = 0; i < expired && limit_us && limit_us < LONGEST_LIMIT_US; i++)
        limit_us = MIN(2 * limit_us, LONGEST_LIMIT_US);
    /* Those that outlasted the last earmark have shown how long work here takes to leave. */
    if (expired && earmark->began_us && first_us < LONGEST_LIMIT_US / MOST_LIMITS_FROM_EXPERIENCE)
        limit_us = MAX(limit_us, MIN(2 * (now_us - earmark->began_us),
                                     MOST_LIMITS_FROM_EXPERIENCE * first_us));
    *earmark = (struct earmark){now_us, now_us + limit_us};
}
