/* The judge of placement's mix: whatever has happened, it is that of the live groups alone. */
#include "tests/sim/sim.h"

void mix_check(struct coordinator *core)
{
    struct mix fresh = {0};
    EACH_IN_CHAIN (group, core->groups.catalog.live, struct group, entry.in_catalog)
        mix_add(&fresh, group->spec);
    const struct common_kinds *expected = mix_common(&fresh);
    const struct common_kinds *kept = mix_common(fleet_mix(core->nodes.fleet));
    bool equal = kept->count == expected->count;
    for (uint32_t i = 0; equal && i < kept->count; i++)
        equal = memcmp(kept->items[i], expected->items[i], offsetof(struct kind, selectors)) == 0;
    mix_clear(&fresh);
    require(equal, "the mix is not that of the live groups");
}
