/* Questions about a job's ties, and changes to an array's sets of indices. */
#include "coordinator/core/state/ties.h"
#include "coordinator/core/state/state.h"

#include <stdio.h>

struct job_ties *job_ties(struct job *job)
{
    if (!job->ties) {
        job->ties = NEW(struct job_ties);
        job->ties->job = job;
    }
    return job->ties;
}

void job_ties_free(struct job *job)
{
    struct array *array = job_array(job);
    if (array) {
        free(array->record.waiting.items);
        free(array->record.failed.items);
        free(array->record.cancelled.items);
        free(array);
    }
    if (job->ties)
        free(job->ties->dependencies.items);
    free(job->ties);
}

struct array *job_array(const struct job *job)
{
    return job->ties ? job->ties->array : NULL;
}

struct job *job_parent(const struct job *job)
{
    return job->ties ? job->ties->parent : NULL;
}

bool job_wants_room(const struct job *job)
{
    return !job->progress.held && !spec_is_array(job->spec) &&
           (!job->shelved || job_has_active_launch(job));
}

struct entry_title job_title(const struct job *job)
{
    struct entry_title title = entry_title(&job->entry);
    if (spec_is_member(job->spec))
        snprintf(title.text, sizeof(title.text), "%s", job->spec->name);
    return title;
}

int64_t job_asked_serial(const struct job *job)
{
    return (job_parent(job) ?: job)->entry.stored.serial;
}

struct job *array_of_unmade(const struct coordinator *core, struct id id)
{
    struct job *job = id_is_a_members(id) ? job_find(core, member_array_id(id)) : NULL;
    const struct array *array = job ? job_array(job) : NULL;
    return array && (ranges_hold(&array->record.waiting, member_index(id)) ||
                     ranges_hold(&array->record.cancelled, member_index(id)))
               ? job
               : NULL;
}

uint32_t array_unmade(const struct array *array)
{
    return ranges_count(&array->record.waiting) - array->held;
}

struct index_list ranges_copy(const struct index_list *ranges)
{
    struct index_list copy = {must_allocate(ranges->count, sizeof(uint32_t)), 0};
    EACH (index, *ranges)
        copy.items[copy.count++] = *index;
    return copy;
}

/* Puts a pair of numbers in at `place`, or takes out the pair that is there. */
static void insert_pair(struct index_list *list, uint32_t place, uint32_t first, uint32_t second)
{
    list->items = must_resize(list->items, list->count + 2, sizeof(uint32_t));
    memmove(list->items + place + 2, list->items + place, (list->count - place) * sizeof(uint32_t));
    list->items[place] = first;
    list->items[place + 1] = second;
    list->count += 2;
}

static void delete_pair(struct index_list *list, uint32_t place)
{
    list->count -= 2;
    memmove(list->items + place, list->items + place + 2, (list->count - place) * sizeof(uint32_t));
}

void ranges_add(struct index_list *ranges, uint32_t index)
{
    if (ranges_hold(ranges, index))
        return;
    uint32_t place = ranges_seek(ranges, index);
    insert_pair(ranges, place, index, index);
    if (place + 2 < ranges->count && ranges->items[place + 2] == index + 1)
        delete_pair(ranges, place + 1);
    if (place && ranges->items[place - 1] + 1 == index)
        delete_pair(ranges, place - 1);
}

void ranges_remove(struct index_list *ranges, uint32_t index)
{
    if (!ranges_hold(ranges, index))
        return;
    uint32_t place = ranges_seek(ranges, index);
    uint32_t *range = ranges->items + place;
    if (range[0] == range[1])
        delete_pair(ranges, place);
    else if (range[0] == index)
        range[0]++;
    else if (range[1] == index)
        range[1]--;
    else
        insert_pair(ranges, place + 1, index - 1, index + 1);
}

/* For an index above all that the set has, in a block with room for it. */
static void append(struct index_list *ranges, uint32_t index)
{
    if (!ranges->count || ranges->items[ranges->count - 1] + 1 != index) {
        ranges->items[ranges->count] = index;
        ranges->count += 2;
    }
    ranges->items[ranges->count - 1] = index;
}

/* In one pass over the indices, since a change for each could move the whole list each time. */
void ranges_move(struct index_list *from, const struct index_list *part, struct index_list *to)
{
    size_t most = from->count + part->count + to->count;
    struct index_list kept = {must_allocate(most, sizeof(uint32_t)), 0};
    struct index_list merged = {must_allocate(most, sizeof(uint32_t)), 0};
    uint32_t place = 0;
    EACH_RANGE (range, *from) {
        for (uint32_t index = range[0]; index <= range[1]; index++) {
            for (; place < to->count && to->items[place] < index; place += 2) {
                append(&merged, to->items[place]);
                merged.items[merged.count - 1] = to->items[place + 1];
            }
            append(ranges_hold(part, index) ? &merged : &kept, index);
        }
    }
    for (; place < to->count; place += 2) {
        append(&merged, to->items[place]);
        merged.items[merged.count - 1] = to->items[place + 1];
    }
    free(from->items);
    free(to->items);
    *from = kept;
    *to = merged;
}

void array_attach(struct coordinator *core, struct job *job, const struct array_record *record)
{
    struct array *array = job_ties(job)->array = NEW(struct array);
    array->record = *record;
    array->record.waiting = ranges_copy(&record->waiting);
    array->record.failed = ranges_copy(&record->failed);
    array->record.cancelled = ranges_copy(&record->cancelled);
    if (entry_is_live(&job->entry))
        chain_append(&core->jobs.arrays, &job->ties->among_arrays);
}
