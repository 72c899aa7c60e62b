/* The evidence for blame, and both in words, for events, `status` and `node show`. */
#include "coordinator/core/cluster/blame.h"
#include "coordinator/core/cluster/track_records.h"

static const char *const EVIDENCE[] = {
    [EVIDENCE_NONE] = "",
    [EVIDENCE_OTHERS_DO_WELL] = "other jobs do not fail elsewhere",
    [EVIDENCE_PROGRAM_DOES_WELL] = "the same program does not fail elsewhere",
    [EVIDENCE_JOB_DID_BETTER] = "the same job then did better elsewhere",
};

enum evidence strike_evidence(const struct coordinator *core, const struct blame *blame,
                              const struct strike *strike)
{
    if (strike->job_did_better)
        return EVIDENCE_JOB_DID_BETTER;
    struct comparison own =
        track_record_elsewhere(core, strike->program, blame->node, strike->submitted_at);
    if (does_well(own))
        return EVIDENCE_PROGRAM_DOES_WELL;
    /* A program that has run nowhere else may be broken, so it counts once however often it fails.
     */
    for (const struct strike *earlier = blame->strikes.items; earlier < strike; earlier++)
        if (earlier->program == strike->program)
            return EVIDENCE_NONE;
    return !own.failed && does_well(track_record_elsewhere(core, ANY_PROGRAM, blame->node,
                                                           strike->submitted_at))
               ? EVIDENCE_OTHERS_DO_WELL
               : EVIDENCE_NONE;
}

static struct device_set_list named_devices(const struct coordinator *core, const struct node *node,
                                            device_mask devices)
{
    struct arena *arena = &core->work->scratch;
    struct device_set_list sets = {ARENA_NEW(arena, struct device_set, node->spec->devices.count),
                                   0};
    EACH (all, node->spec->devices) {
        struct text_list ids = {ARENA_NEW(arena, const char *, all->ids.count), 0};
        for (uint32_t i = 0; i < all->ids.count; i++)
            if (devices & host_device(&node->host, all->name, i))
                ids.items[ids.count++] = all->ids.items[i];
        if (ids.count)
            sets.items[sets.count++] = (struct device_set){all->name, ids};
    }
    return sets;
}

/* Zero unless it pauses. */
static int64_t pause_left_ms(const struct coordinator *core, const struct blame *blame)
{
    if (!timer_is_set(&blame->pause) || id_is_set(blame->trial))
        return 0;
    return MAX((blame->pause.when_us - core->now.steady_us) / MILLISECOND_US, 1);
}

static void describe_accuser(const struct blame *blame, struct sentence *out)
{
    if (blame->accuser)
        sentence_add(out, " for the work of %s", blame->accuser->record->name);
}

static void describe_probation(const struct coordinator *core, const struct blame *blame,
                               struct sentence *out)
{
    struct device_set_list devices = named_devices(core, blame->node, blame->devices);
    EACH (set, devices)
        EACH (id, set->ids)
            sentence_add(out, "%s=%s ", set->name, *id);
    sentence_add(out, "on probation");
    describe_accuser(blame, out);
    if (blame->open)
        sentence_add(out, ", open to one job");
    else if (id_is_set(blame->trial))
        sentence_add(out, ", trying job %s", id_short_text(blame->trial).text);
    else
        sentence_add(out, ", next trial in %s", duration_text(pause_left_ms(core, blame)).text);
}

const char *blame_reason(const struct coordinator *core, const struct node *node)
{
    const struct blame *blame = node->blame;
    if (!blame || blame->level == BLAME_NONE)
        return "";
    struct sentence out = {0};
    if (blame->level == BLAME_PROBATION) {
        describe_probation(core, blame, &out);
    } else {
        sentence_add(&out, "placed last");
        describe_accuser(blame, &out);
    }
    enum evidence strongest = EVIDENCE_NONE;
    EACH (strike, blame->strikes)
        strongest = MAX(strongest, strike_evidence(core, blame, strike));
    if (blame->strikes.count == 1)
        sentence_add(&out, ": job %s failed there", blame->strikes.items[0].title.text);
    else
        sentence_add(&out, ": the last %u jobs failed there", blame->strikes.count);
    if (strongest)
        sentence_add(&out, ", and %s", EVIDENCE[strongest]);
    return SCRATCH_TEXT(core, "%s", out.text);
}

struct blame_view *blame_view(const struct coordinator *core, const struct node *node)
{
    const struct blame *blame = node->blame;
    if (!blame)
        return NULL;
    struct arena *arena = &core->work->scratch;
    int64_t pause_ms = pause_left_ms(core, blame);
    struct blame_view *view = ARENA_NEW(arena, struct blame_view, 1);
    *view = (struct blame_view){.level = blame->level,
                                .devices = named_devices(core, node, blame->devices),
                                .next_trial_at = pause_ms ? core->now.wall_ms + pause_ms : 0,
                                .failures.items =
                                    ARENA_NEW(arena, struct blamed_failure, blame->strikes.count)};
    EACH (strike, blame->strikes)
        view->failures.items[view->failures.count++] =
            (struct blamed_failure){.job = strike->job,
                                    .name = strike->title.text,
                                    .time = strike->started_at + strike->ran_ms,
                                    .devices = named_devices(core, node, strike->devices),
                                    .reason = strike->reason,
                                    .elsewhere = EVIDENCE[strike_evidence(core, blame, strike)]};
    return view;
}
