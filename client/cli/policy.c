/* The policy flags, read into the library's struct. */
#include "client/cli/policy.h"

#include "client/parse/group.h"

const struct flag policy_flags[] = {
    FLAG("strategy", "STRATEGY", "PACK (default), SPREAD, STRICT_PACK or STRICT_SPREAD"),
    FLAG("selector", "SELECTOR", "KEY=V, KEY=!V, KEY=in(A,B) or KEY=!in(A,B)", .repeats = true),
    FLAG("same", "LABEL", "only nodes that share one value of this label"),
    FLAG("priority", "N", "higher goes first (default: 0)"),
    FLAG("preemptible", NULL, "a group of higher priority may evict it"),
    FLAG("on-loss", "keep|yield",
         "after losing bundles, whether it gives up the rest to an "
         "earlier group"),
    {0},
};

static void add_selectors(struct invocation *invocation, struct gangway_policy *policy)
{
    struct text_list added = flag_texts(invocation, "selector");
    size_t count = 0;
    while (policy->selectors && policy->selectors[count])
        count++;
    const char **all = ARENA_NEW(&invocation->arena, const char *, count + added.count + 1);
    for (size_t i = 0; i < count + added.count; i++)
        all[i] = i < count ? policy->selectors[i] : added.items[i - count];
    policy->selectors = all;
}

void policy_from_flags(struct invocation *invocation, struct gangway_policy *policy)
{
    struct error error;
    const char *strategy = flag_text(invocation, "strategy");
    const char *on_loss = flag_text(invocation, "on-loss");
    const char *same = flag_text(invocation, "same");
    require(!strategy || parse_strategy(strategy, "--strategy", policy, &error), &error);
    require(!on_loss || parse_on_loss(on_loss, "--on-loss", policy, &error), &error);
    require(!same || name_check(same, "label key", &error), &error);
    policy->same = same ? same : policy->same;
    policy->priority =
        (int32_t)flag_integer(invocation, "priority", INT32_MIN, INT32_MAX, policy->priority);
    policy->preemptible |= flag_given(invocation, "preemptible");
    add_selectors(invocation, policy);
}
