/* Small conversions that every layer uses, and the tables of the records. */
#define SCHEMA_TABLES
#include "coordinator/core/state/state.h"

struct bytes core_encode(struct coordinator *core, const struct schema *schema, const void *value)
{
    codec_must_encode(schema, value, &core->encoded);
    return buffer_bytes(&core->encoded);
}

int64_t core_steady_us(const struct coordinator *core, int64_t wall_ms)
{
    return core->now.steady_us + (wall_ms - core->now.wall_ms) * MILLISECOND_US;
}

struct store_mark core_mark(const struct coordinator *core)
{
    return (struct store_mark){core->cluster->id, core->cluster->epoch, core->counters.revision};
}
