/* The groups and jobs of an overview or a search, and what each user holds. */
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/overview_parts.h"
#include "coordinator/core/report/requests.h"
#include "coordinator/core/report/ties.h"
#include "coordinator/core/report/views.h"

#include <strings.h>

enum {
    SHOWN_COMMAND_BYTES = 300,
    LEAST_ID_DIGITS = 4,
    ROW_STEPS = 10,
    NAMES_IN_A_STEP = 16,
};

static const char *const SUMMED[] = {RESOURCE_CPU, RESOURCE_GPU, RESOURCE_MEMORY};

static const size_t MOST[QUOTA_COUNT] = {
    [QUOTA_HELD_GROUPS] = 150, [QUOTA_WAITING_GROUPS] = 30,     [QUOTA_RUNNING_JOBS] = 200,
    [QUOTA_QUEUED_JOBS] = 30,  [QUOTA_OTHER_WAITING_JOBS] = 30, [QUOTA_ENDED_JOBS] = 50,
};

static bool has_quota(const struct overview_piece *piece, enum overview_quota quota)
{
    return piece->cursor->used[quota] < MOST[quota];
}

static void use_quota(struct overview_piece *piece, enum overview_quota quota)
{
    piece->cursor->used[quota]++;
    piece->core->work->steps += ROW_STEPS;
}

/* The length of what is inside the double quotes, if the text has them. */
static size_t quoted_length(const char *sought)
{
    size_t length = strlen(sought);
    return length > 2 && sought[0] == '"' && sought[length - 1] == '"' ? length - 2 : 0;
}

static bool matches(const char *sought, const char *text)
{
    size_t length = quoted_length(sought);
    return length ? strncasecmp(text, sought + 1, length) == 0 && !text[length]
                  : strcasestr(text, sought) != NULL;
}

static bool entry_matches(const char *sought, const struct entry *entry, const char *user,
                          const char *state)
{
    if ((entry->name && matches(sought, entry->name)) || matches(sought, user) ||
        matches(sought, state))
        return true;
    const char *digits = sought + (quoted_length(sought) > 0);
    size_t count = quoted_length(sought) ?: strlen(sought);
    return count >= LEAST_ID_DIGITS && strspn(digits, "0123456789abcdef") == count &&
           strncmp(id_text(entry->id).text, digits, count) == 0;
}

static bool group_matches(const struct overview_piece *piece, const struct group *group)
{
    const char *sought = piece->cursor->sought;
    if (!sought || entry_matches(sought, &group->entry, group->spec->user,
                                 group_state_names.items[group->state]))
        return true;
    piece->core->work->steps += group->bundles.count;
    EACH (bundle, group->bundles)
        if (bundle->allocation && matches(sought, bundle->allocation->node->entry.name))
            return true;
    return false;
}

static bool job_matches(const struct overview_piece *piece, const struct job *job)
{
    const char *sought = piece->cursor->sought;
    if (!sought || entry_matches(sought, &job->entry, job->spec->user,
                                 job_state_names.items[job->progress.state]))
        return true;
    const struct group *shared = job->spec->own_group ? NULL : job->group;
    if (shared && entry_matches(sought, &shared->entry, "", ""))
        return true;
    const struct text_list *words = &job->spec->launch.command;
    size_t bytes = 0;
    for (uint32_t i = 0; i < words->count && bytes < SHOWN_COMMAND_BYTES; i++) {
        char word[SHOWN_COMMAND_BYTES + 1];
        size_t size = strnlen(words->items[i], SHOWN_COMMAND_BYTES - bytes);
        *(char *)mempcpy(word, words->items[i], size) = '\0';
        bytes += size + 1;
        piece->core->work->steps++;
        if (matches(sought, word))
            return true;
    }
    if (!job->launch)
        return false;
    piece->core->work->steps += job->launch->record->sites.count;
    EACH (site, job->launch->record->sites)
        if (matches(sought, site->name))
            return true;
    return false;
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static struct text_list distinct_nodes(const struct bundle_view_list *bundles, struct arena *arena)
{
    struct text_list names = {ARENA_NEW(arena, const char *, bundles->count), 0};
    EACH (bundle, *bundles)
        if (bundle->node && (!names.count || bundle->node != names.items[names.count - 1]))
            names.items[names.count++] = bundle->node;
    SORT(names, compare_texts);
    uint32_t kept = 0;
    EACH (name, names)
        if (!kept || *name != names.items[kept - 1])
            names.items[kept++] = *name;
    names.count = kept;
    return names;
}

static struct resource_list empty_sums(struct arena *arena)
{
    struct resource_list sums = {ARENA_NEW(arena, struct resource, COUNT_OF(SUMMED)),
                                 COUNT_OF(SUMMED)};
    EACH (sum, sums)
        sum->name = SUMMED[sum - sums.items];
    return sums;
}

static void add_to_sums(struct resource_list *sums, const struct resource_list *more)
{
    EACH (sum, *sums)
        sum->amount += resources_get(more, sum->name);
}

static void add_to_user(struct overview_piece *piece, const struct group *group)
{
    const struct team *team = group->holding->team;
    struct overview_user user = {group->spec->user, .team = team ? team->name : ""};
    uint32_t place = 0;
    while (place < piece->users.count && (strcmp(piece->users.items[place].name, user.name) != 0 ||
                                          strcmp(piece->users.items[place].team, user.team) != 0))
        place++;
    if (place == piece->users.count) {
        user.held = empty_sums(&piece->core->work->scratch);
        VECTOR_PUSH(piece->users, user);
    }
    piece->users.items[place].groups++;
    add_to_sums(&piece->users.items[place].held, &group->holding->amounts->list);
    piece->core->work->steps += 1 + place / NAMES_IN_A_STEP;
}

static void list_group(struct overview_piece *piece, const struct entry *entry)
{
    const struct coordinator *core = piece->core;
    const struct group *group = AS_GROUP(entry);
    if (!piece->cursor->sought && group->holding && group->holding->amounts)
        add_to_user(piece, group);
    enum overview_quota quota =
        group->state == GROUP_CREATED ? QUOTA_HELD_GROUPS : QUOTA_WAITING_GROUPS;
    if (id_is_set(group->progress.job) || !has_quota(piece, quota) || !group_matches(piece, group))
        return;
    use_quota(piece, quota);
    core->work->steps += group->bundles.count;

    struct group_view view = view_group(core, group);
    struct resource_list sums = empty_sums(&core->work->scratch);
    EACH (bundle, view.bundles)
        add_to_sums(&sums, &bundle->resources);
    VECTOR_PUSH(piece->groups, (struct overview_group){
                                   .id = view.id,
                                   .name = view.name,
                                   .user = view.user,
                                   .state = view.state,
                                   .strategy = view.strategy,
                                   .priority = view.priority,
                                   .created_at = view.created_at,
                                   .reason = view.reason,
                                   .bundles = view.bundles.count,
                                   .resources = sums,
                                   .nodes = distinct_nodes(&view.bundles, &core->work->scratch),
                               });
}

bool overview_list_groups(struct overview_piece *piece)
{
    const struct catalog *catalog = &piece->core->groups.catalog;
    return piece_walk(piece, catalog, &catalog->live, list_group);
}

static void describe_command(const struct coordinator *core, const struct text_list *words,
                             struct overview_job *view)
{
    view->command.items = ARENA_NEW(&core->work->scratch, const char *,
                                    MIN(words->count, (uint32_t)SHOWN_COMMAND_BYTES));
    size_t bytes = 0;
    EACH (word, *words) {
        view->command_is_cut = bytes >= SHOWN_COMMAND_BYTES;
        if (view->command_is_cut)
            return;
        size_t size = strnlen(*word, SHOWN_COMMAND_BYTES - bytes);
        char *text = arena_copy(&core->work->scratch, *word, size);
        text_make_valid(text);
        view->command.items[view->command.count++] = text;
        view->command_is_cut = (*word)[size];
        bytes += size + 1;
    }
}

static bool own_group_is_queued(const struct job *job)
{
    return job->spec->own_group && job->group &&
           (job->group->line || timer_is_set(&job->group->retry));
}

static enum overview_quota quota_of(const struct job *job)
{
    if (!entry_is_live(&job->entry))
        return QUOTA_ENDED_JOBS;
    if (job->progress.state == JOB_RUNNING)
        return QUOTA_RUNNING_JOBS;
    return own_group_is_queued(job) ? QUOTA_QUEUED_JOBS : QUOTA_OTHER_WAITING_JOBS;
}

/* Not through view_job, which works out every rank. An array's own jobs show only in a search. */
static void list_job(struct overview_piece *piece, const struct entry *entry)
{
    const struct coordinator *core = piece->core;
    const struct job *job = AS_JOB(entry);
    enum overview_quota quota = quota_of(job);
    if (!has_quota(piece, quota) || (spec_is_member(job->spec) && !piece->cursor->sought) ||
        !job_matches(piece, job))
        return;
    use_quota(piece, quota);

    const struct job_progress *progress = &job->progress;
    struct job_view request = {0};
    view_request(core, job, &request);
    struct overview_job view = {
        .id = job->entry.id,
        .name = job->spec->name,
        .user = job->spec->user,
        .state = progress->state,
        .group = job_group_id(job),
        .shares_group = !job->spec->own_group,
        .queued = own_group_is_queued(job),
        .gpus = request.gpus,
        .ranks = job->spec->ranks,
        .restarts = progress->restarts,
        .exit_code = entry_is_live(&job->entry) ? (struct maybe_int){0} : progress->exit_code,
        .reason = job_array(job) ? view_array_remark(core, job) : view_job_reason(core, job),
        .created_at = progress->created_at,
        .started_at = progress->started_at,
        .ended_at = progress->ended_at,
    };
    describe_command(core, &job->spec->launch.command, &view);
    VECTOR_PUSH(piece->jobs, view);
    if (view.shares_group && job->group) {
        piece_name_group(piece, job->group);
        core->work->steps += job->group->bundles.count;
    }
}

bool overview_list_live_jobs(struct overview_piece *piece)
{
    const struct catalog *catalog = &piece->core->jobs.catalog;
    return piece_walk(piece, catalog, &catalog->live, list_job);
}

bool overview_list_ended_jobs(struct overview_piece *piece)
{
    const struct catalog *catalog = &piece->core->jobs.catalog;
    return piece_walk(piece, catalog, &catalog->ended, list_job) ||
           !has_quota(piece, QUOTA_ENDED_JOBS);
}
