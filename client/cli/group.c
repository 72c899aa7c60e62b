/* `gangway group ...` */
#include "client/parse/group.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cli/group_view.h"
#include "client/cli/leftover.h"
#include "client/cli/policy.h"
#include "client/cli/view.h"
#include "client/cli/waiting.h"
#include "protocol/views.h"

#include <signal.h>
#include <stdio.h>

static void read_group_file(struct invocation *invocation, const char *path,
                            struct gangway_group_spec *spec)
{
    struct span text = read_document_file(path);
    struct error error;
    if (!parse_group_file(text, &invocation->arena, spec, &error))
        quit_with(EXIT_INVALID, "%s: %s", file_title(path), error.message);
    free((char *)text.start);
}

static void check_group(const struct gangway_group_spec *spec)
{
    struct gangway_error error;
    if (!gangway_group_check(spec, &error))
        quit_with(status_for(error.code), "%s", error.message);
}

static struct gangway_group_spec spec_from_flags(struct invocation *invocation)
{
    struct gangway_group_spec spec = {.detached = true};
    struct error error;
    const char *path = flag_path(invocation, "file");
    if (path && invocation->operands.count)
        quit_with(EXIT_INVALID, "give the bundles as arguments or with --file, not both");
    if (!path && !invocation->operands.count)
        quit_with(EXIT_INVALID, "a group needs at least one bundle: give some, as in "
                                "8:CPU=4,GPU=1, or a --file");
    if (path)
        read_group_file(invocation, path, &spec);
    else
        require(parse_bundles(&invocation->operands, &invocation->arena, &spec, &error), &error);
    spec.name = flag_text(invocation, "name") ?: spec.name;
    policy_from_flags(invocation, &spec.policy);
    check_group(&spec);
    return spec;
}

/* Set only while `create --timeout` waits. */
static atomic_int caught_signal;

/* A second one leaves at once. */
static void note_signal(int number)
{
    if (caught_signal)
        leftover_interrupt(number);
    caught_signal = number;
}

/* The timeout ends with this command, so the group would be placed later and never be removed. */
static void remove_if_interrupted(gangway_client *client, const char *id)
{
    if (!caught_signal)
        return;
    confirm(gangway_group_remove(client, id));
    leftover_is_gone();
    complain("interrupted, so the group was removed");
    leave(SIGNAL_EXIT_BASE + caught_signal);
}

/* Prints the group as the wait left it; a person is only told why when the wait failed. */
static int finish_wait(struct invocation *invocation, gangway_call *wait, const char *id)
{
    struct waiting waiting = {.client = cluster_client(invocation),
                              .show = gangway_group_explain,
                              .id = id,
                              .signal = &caught_signal};
    enum gangway_code code = await_outcome(wait, waiting);
    remove_if_interrupted(waiting.client, id);
    if (code == GANGWAY_TIMEOUT || code == GANGWAY_GONE || code == GANGWAY_NOT_FOUND)
        leftover_is_gone();
    const struct group_view *group = CALL_RESULT(wait, group_view);
    if (group && (code == GANGWAY_OK || flag_given(invocation, "json")))
        print_view(invocation, &group_view_schema, group, print_group);
    require_success(wait);
    gangway_call_free(wait);
    return EXIT_DONE;
}

/* Shows the group once the change is stored, or, if the flags say so, once it is placed. */
static int finish_change(struct invocation *invocation, gangway_call *change, const char *id,
                         int64_t timeout_ms, unsigned wait_flags)
{
    if (!flag_given(invocation, "wait") && timeout_ms == GANGWAY_FOREVER) {
        confirm(change);
        return show_changed(invocation, &GROUP, id, print_group);
    }
    gangway_client *client = cluster_client(invocation);
    gangway_call *wait = gangway_group_wait(client, id, timeout_ms, GANGWAY_WAIT_VIEW | wait_flags);
    await_outcome(change, (struct waiting){.client = client, .signal = &caught_signal});
    confirm(change);
    return finish_wait(invocation, wait, id);
}

static int run_create(struct invocation *invocation)
{
    int64_t timeout_ms = flag_duration_ms(invocation, "timeout", GANGWAY_FOREVER);
    struct gangway_group_spec spec = spec_from_flags(invocation);
    gangway_client *client = cluster_client(invocation);
    /* A signal waits until it can be answered with the group's id. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    gangway_call *create = gangway_group_create(client, &spec);
    leftover_expect(LEFTOVER_GROUP, create);
    if (timeout_ms != GANGWAY_FOREVER)
        catch_interruptions(note_signal);
    sigprocmask(SIG_SETMASK, &before, NULL);
    const char *id = arena_format(&invocation->arena, "%s", gangway_call_id(create));
    return finish_change(invocation, create, id, timeout_ms,
                         timeout_ms == GANGWAY_FOREVER ? 0 : GANGWAY_WAIT_REMOVE);
}

static int run_resize(struct invocation *invocation)
{
    int64_t timeout_ms = flag_duration_ms(invocation, "timeout", GANGWAY_FOREVER);
    struct text_list adds = flag_texts(invocation, "add");
    struct text_list drops = flag_texts(invocation, "drop");
    if (!adds.count && !drops.count)
        quit_with(EXIT_INVALID, "say what to change, with --add BUNDLES or --drop INDEX");
    struct error error;
    struct gangway_group_spec added = {0};
    require(parse_bundles(&adds, &invocation->arena, &added, &error), &error);
    if (adds.count)
        check_group(&added);
    VECTOR(uint32_t) dropped = {0};
    EACH (text, drops) {
        struct index_list indices;
        require(parse_indices(*text, "--drop", &invocation->arena, &indices, &error), &error);
        EACH (index, indices)
            VECTOR_PUSH(dropped, *index);
        if (dropped.count > MAX_BUNDLES)
            quit_with(EXIT_INVALID, "--drop is past the limit of %d bundles a group", MAX_BUNDLES);
    }

    const char *id = resolve(invocation, &GROUP, invocation->operands.items[0]);
    gangway_call *resize = gangway_group_resize(cluster_client(invocation), id, added.bundles,
                                                added.bundles_count, dropped.items, dropped.count);
    VECTOR_FREE(dropped);
    return finish_change(invocation, resize, id, timeout_ms, GANGWAY_WAIT_GROWN);
}

static int run_wait(struct invocation *invocation)
{
    int64_t timeout_ms = flag_duration_ms(invocation, "timeout", GANGWAY_FOREVER);
    const char *id = resolve(invocation, &GROUP, invocation->operands.items[0]);
    gangway_call *wait =
        gangway_group_wait(cluster_client(invocation), id, timeout_ms, GANGWAY_WAIT_VIEW);
    return finish_wait(invocation, wait, id);
}

static int run_list(struct invocation *invocation)
{
    struct gangway_filter_extras extras;
    struct gangway_filter filter = filter_from_flags(invocation, &group_state_names, &extras);
    return print_listing(invocation,
                         gangway_group_list_with(cluster_client(invocation), &filter, &extras),
                         GROUP_HEADINGS, add_group_row, "No groups.");
}

static int run_show(struct invocation *invocation)
{
    return show_one(invocation, &GROUP, invocation->operands.items[0], print_group);
}

static int run_explain(struct invocation *invocation)
{
    gangway_call *call =
        gangway_group_explain(cluster_client(invocation), invocation->operands.items[0]);
    return print_view(invocation, &explanation_schema, FETCH(call, explanation, &invocation->arena),
                      print_explanation);
}

/* A group that was not made for a job may hold other people's jobs, so it goes only by its own
 * name. */
static void refuse_shared_groups_of_jobs(struct invocation *invocation)
{
    gangway_call **shows =
        ARENA_NEW(&invocation->arena, gangway_call *, invocation->operands.count);
    for (uint32_t i = 0; i < invocation->operands.count; i++)
        shows[i] = gangway_group_show(cluster_client(invocation), invocation->operands.items[i]);
    for (uint32_t i = 0; i < invocation->operands.count; i++) {
        const char *operand = invocation->operands.items[i];
        struct arena scratch = {0};
        const struct group_view *group = FETCH(shows[i], group_view, &scratch);
        struct sentence title = title_of(group->name, group->id);
        if (!id_is_set(group->job) && strcmp(group->name, operand) != 0 &&
            !id_has_prefix(group->id, operand))
            quit_with(EXIT_REFUSED,
                      "%s is a job in group %s, which other jobs may use: 'gangway job cancel %s' "
                      "ends the job, and 'gangway group remove %s' all of them",
                      operand, title.text, operand, title.text);
        arena_clear(&scratch);
    }
}

static int run_remove(struct invocation *invocation)
{
    refuse_shared_groups_of_jobs(invocation);
    return change_operands(invocation, &GROUP, gangway_group_remove, "Removed group");
}

static const struct flag create_flags[] = {
    FLAG("file", "FILE", "read the group from a JSON file, or with - from standard input"),
    FLAG("name", "NAME", "a name, unique among groups that are not removed"),
    FLAG("wait", NULL, "wait until it is CREATED"),
    FLAG("timeout", "DURATION", "wait at most this long, and then remove it"),
    {0},
};

const struct command group_create_command = {
    .name = "group create",
    .operands = "BUNDLES...",
    .most_operands = MANY_OPERANDS,
    .summary = "Reserve a group of bundles, all or nothing",
    .details = "BUNDLES is [COUNT:]LIST, as in 8:CPU=4,GPU=1,memory=16G, or a JSON array of "
               "objects.\nThe group lasts until 'gangway group remove'.",
    .example = "gangway group create 2:CPU=2,GPU=1 --strategy STRICT_SPREAD --name train --wait",
    .flags = {create_flags, policy_flags, json_flags, cluster_flags},
    .run = run_create,
};

const struct command group_list_command = {
    .name = "group list",
    .summary = "List the groups",
    .example = "gangway group list --state PENDING",
    .flags = {filter_flags, json_flags, cluster_flags},
    .run = run_list,
};

const struct command group_show_command = {
    .name = "group show",
    ONE_OPERAND("GROUP"),
    .summary = "Show a group and where its bundles are",
    .example = "gangway group show train",
    .flags = {json_flags, cluster_flags},
    .run = run_show,
};

const struct command group_explain_command = {
    .name = "group explain",
    ONE_OPERAND("GROUP"),
    .summary = "Say, in numbers, why a group waits",
    .example = "gangway group explain train",
    .flags = {json_flags, cluster_flags},
    .run = run_explain,
};

static const struct flag wait_flags[] = {
    FLAG("timeout", "DURATION", "give up after this long, and leave the group waiting"),
    {0},
};

const struct command group_wait_command = {
    .name = "group wait",
    ONE_OPERAND("GROUP"),
    .summary = "Wait until a group is CREATED",
    .example = "gangway group wait train --timeout 5m",
    .flags = {wait_flags, json_flags, cluster_flags},
    .run = run_wait,
};

static const struct flag resize_flags[] = {
    FLAG("add", "BUNDLES", "add these, all or nothing", .repeats = true),
    FLAG("drop", "INDEX", "drop these, as in 3 or 4-7, and stop what runs in them",
         .repeats = true),
    FLAG("wait", NULL, "wait until the added bundles are placed"),
    FLAG("timeout", "DURATION", "wait at most this long, and leave them waiting"),
    {0},
};

const struct command group_resize_command = {
    .name = "group resize",
    ONE_OPERAND("GROUP"),
    .summary = "Add bundles to a group, or drop some",
    .details = "The group stays usable meanwhile. Indices never shift and are not used again.",
    .example = "gangway group resize train --add 2:CPU=2,GPU=1 --drop 0 --wait",
    .flags = {resize_flags, json_flags, cluster_flags},
    .run = run_resize,
};

const struct command group_remove_command = {
    .name = "group remove",
    SOME_OPERANDS("GROUP..."),
    .summary = "Remove groups, and stop what runs in them",
    .details = "Their resources return when those processes are gone.",
    .example = "gangway group remove train",
    .flags = {json_flags, cluster_flags},
    .run = run_remove,
};
