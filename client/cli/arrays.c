/* An array has no output or ranks of its own, so the command goes through its jobs. */
#include "client/cli/arrays.h"

#include "client/cli/job_view.h"
#include "client/cli/view.h"
#include "client/parse/values.h"

#include <sys/param.h>

enum {
    WINDOW_JOBS = 16,
};

const struct flag tie_flags[] = {
    FLAG("array", "INDICES[%N]", "a job for each index, as in 0-199; with %8, at most 8 at once"),
    FLAG("after", "JOB", "start when that job or array has succeeded", .repeats = true),
    FLAG("after-any", "JOB", "start when it has ended, well or not", .repeats = true),
    {0},
};

static const char *const *ids_from_flag(struct invocation *invocation, const char *name)
{
    struct text_list references = flag_texts(invocation, name);
    if (references.count > MAX_DEPENDENCIES)
        quit_with(EXIT_INVALID, "--%s is past the limit of %d jobs", name, MAX_DEPENDENCIES);
    const char **ids = ARENA_NEW(&invocation->arena, const char *, references.count + 1);
    for (uint32_t i = 0; i < references.count; i++)
        ids[i] = resolve(invocation, &JOB, references.items[i]);
    return ids;
}

void dependencies_from_flags(struct invocation *invocation, struct gangway_job_extras *extras)
{
    extras->after = ids_from_flag(invocation, "after");
    extras->after_any = ids_from_flag(invocation, "after-any");
}

static void print_ids(const char *label, const struct text_list *ids)
{
    struct sentence out = {0};
    EACH (id, *ids)
        sentence_add(&out, "%s%.*s", out.length ? ", " : "", ID_SHORT_DIGITS, *id);
    print_field(label, COLOUR_NONE, out.text);
}

void print_ties(const struct job_view *job)
{
    print_ids("After", &job->after);
    print_ids("After any", &job->after_any);
    struct sentence line = {0};
    const struct array_view *array = job->array;
    if (job->array_index.set)
        sentence_add(&line, "index %lld of %s", (long long)job->array_index.value,
                     id_text(job->array_id).text);
    if (array)
        sentence_add(&line, "%.500s", array->indices);
    if (array && array->limit.set)
        sentence_add(&line, ", at most %lld at once", (long long)array->limit.value);
    print_field("Array", COLOUR_NONE, line.text);
    if (!array)
        return;
    print_field("Jobs", COLOUR_NONE, array_remark(array, "").text);
    print_field("Running", COLOUR_NONE, array->running_indices);
    print_field("Failed", COLOUR_NONE, array->failed_indices);
    print_field("Cancelled", COLOUR_NONE, array->cancelled_indices);
}

static struct index_list ranges_of(const char *text, struct arena *arena)
{
    struct index_list ranges = {0};
    struct error error;
    require(!*text || parse_array(text, "an array", arena, &ranges, NULL, &error), &error);
    return ranges;
}

static uint32_t count_above(const struct index_list *ranges, uint32_t index)
{
    uint32_t count = 0;
    EACH_RANGE (range, *ranges)
        if (range[1] > index)
            count += range[1] - MAX(range[0], index + 1) + 1;
    return count;
}

/* Waits out an outage if the output is followed. */
static const struct job_view *show_array(const struct relay *relay, struct arena *arena)
{
    gangway_call *show = gangway_job_show(relay->client, relay->job);
    if (relay->follows)
        await_outcome(show, (struct waiting){.client = relay->client});
    return FETCH(show, job_view, arena);
}

/*
 * After a job that never started: whether a later one has, or may yet. `waiting` counts the jobs so
 * far that have yet to start.
 */
static bool is_worth_going_on(const struct relay *relay, const struct index_list *all,
                              uint32_t index, uint32_t *waiting)
{
    struct arena arena = {0};
    const struct array_view *array = show_array(relay, &arena)->array;
    struct index_list cancelled = ranges_of(array->cancelled_indices, &arena);
    uint32_t later = count_above(all, index) - count_above(&cancelled, index);
    *waiting += !ranges_hold(&cancelled, index);
    bool worth = relay->follows ? later > 0 : later + *waiting > array->pending;
    arena_clear(&arena);
    return worth;
}

/* The streams of an array's next few jobs, which fill while an earlier one's are relayed. */
struct window {
    gangway_client *client;
    struct id array;
    struct reading reading;
    struct index_list unopened; /* the ranges from that of `index` on */
    uint32_t index;
    gangway_streams *streams[WINDOW_JOBS];
    uint32_t opened;
    uint32_t taken;
};

static void window_open_next(struct window *window)
{
    struct index_list *ranges = &window->unopened;
    const struct reading *reading = &window->reading;
    window->index = MAX(window->index, ranges->items[0]);
    struct short_text id = id_text(member_id(window->array, window->index));
    window->streams[window->opened++ % WINDOW_JOBS] = gangway_streams_open_tail(
        window->client, id.text, reading->rank, reading->attempt, reading->flags, reading->tail);
    if (window->index++ == ranges->items[1])
        *ranges = (struct index_list){ranges->items + 2, ranges->count - 2};
}

static gangway_streams *window_take(struct window *window)
{
    while (window->unopened.count && window->opened - window->taken < WINDOW_JOBS)
        window_open_next(window);
    return window->streams[window->taken++ % WINDOW_JOBS];
}

static void window_close(struct window *window)
{
    window->unopened.count = 0;
    while (window->taken < window->opened)
        gangway_streams_close(window_take(window));
}

static bool relay_member(struct relay *relay, struct id id, gangway_streams *streams)
{
    struct short_text text = id_text(id);
    struct relay member = *relay;
    member.job = text.text;
    member.on_start = NULL;
    member.started = false;
    member.streams = streams;
    relay_output(&member);
    gangway_streams_close(member.streams);
    relay->started |= member.started;
    relay->incomplete |= member.incomplete;
    relay->lost_stdout |= member.lost_stdout;
    relay->left_line_open = member.left_line_open;
    return member.started;
}

void relay_array(struct relay *relay, struct reading reading)
{
    struct arena arena = {0};
    const struct job_view *job = show_array(relay, &arena);
    struct index_list all = ranges_of(job->array->indices, &arena);
    relay->alone |= job->array->ranks == 1;
    uint32_t waiting = 0;
    bool going = true;
    struct window window = {relay->client, job->id, reading, .unopened = all};
    EACH_RANGE (range, all)
        for (uint32_t index = range[0]; going && index <= range[1]; index++)
            going = relay_member(relay, member_id(job->id, index), window_take(&window)) ||
                    is_worth_going_on(relay, &all, index, &waiting);
    window_close(&window);
    arena_clear(&arena);
}

uint32_t signal_array(gangway_client *client, const struct job_view *job, int signal, int32_t rank,
                      int *status)
{
    struct arena arena = {0};
    struct index_list running = ranges_of(job->array->running_indices, &arena);
    VECTOR(gangway_call *) calls = {0};
    EACH_RANGE (range, running)
        for (uint32_t index = range[0]; index <= range[1]; index++)
            VECTOR_PUSH(calls, gangway_job_signal(client, id_text(member_id(job->id, index)).text,
                                                  signal, rank));
    uint32_t ranks = 0;
    *status = calls.count ? EXIT_DONE : EXIT_REFUSED;
    if (!calls.count)
        complain("no job of array %s runs, so it has no rank to signal",
                 title_of(job->name, job->id).text);
    EACH (call, calls) {
        enum gangway_code code = await_answer(*call);
        if (code == GANGWAY_OK) {
            ranks += CALL_RESULT(*call, signal_view)->ranks;
        } else {
            complain("%s", gangway_call_message(*call));
            *status = status_for(code);
        }
        gangway_call_free(*call);
    }
    VECTOR_FREE(calls);
    arena_clear(&arena);
    return ranks;
}

/* The indices in an operand such as sweep.10-19, or NULL. A job of that very name comes first. */
static const char *indices_in(gangway_client *client, const char *operand)
{
    const char *dot = strrchr(operand, '.');
    if (!dot || dot == operand || dot[1 + strspn(dot + 1, "0123456789-,:")] || !strpbrk(dot, "-,"))
        return NULL;
    gangway_call *show = gangway_job_show(client, operand);
    bool is_name = await_answer(show) == GANGWAY_OK;
    gangway_call_free(show);
    return is_name ? NULL : dot + 1;
}

int cancel_jobs_and_parts(struct invocation *invocation)
{
    gangway_client *client = cluster_client(invocation);
    struct arena *arena = &invocation->arena;
    uint32_t count = invocation->operands.count;
    const char **indices = ARENA_NEW(arena, const char *, count);
    struct text_list jobs = {ARENA_NEW(arena, const char *, count), count};
    for (uint32_t i = 0; i < count; i++) {
        const char *operand = invocation->operands.items[i];
        indices[i] = indices_in(client, operand);
        jobs.items[i] = operand;
        if (indices[i]) {
            ranges_of(indices[i], arena); /* bad ones are refused before anything is cancelled */
            jobs.items[i] = arena_copy(arena, operand, (size_t)(indices[i] - 1 - operand));
        }
    }

    struct changes changes = changes_look_up(invocation, &JOB, &jobs);
    gangway_call **calls = ARENA_NEW(arena, gangway_call *, count);
    for (uint32_t i = 0; i < count; i++)
        calls[i] = indices[i] ? gangway_array_cancel(client, changes.ids.items[i], indices[i])
                              : gangway_job_cancel(client, changes.ids.items[i]);
    return changes_report(invocation, &changes, calls, "Cancelled job");
}
