/* Keeping each job of a group in its line. */
#include "coordinator/core/state/job_lines.h"
#include "coordinator/core/state/state.h"

int64_t job_place(const struct job *job)
{
    return job->progress.requeued_serial ?: job->entry.stored.serial;
}

static int64_t serial_at(struct chain_link *link)
{
    return job_place(CONTAINER_OF(link, struct job, in_line));
}

/* From both ends: a new job belongs at the back, and one that goes again near the front. */
static void insert_in_order(struct coordinator *core, struct chain *jobs, struct job *job)
{
    int64_t serial = job_place(job);
    struct chain_link *previous = jobs->last;
    for (struct chain_link *front = jobs->first; previous && serial_at(previous) > serial;
         front = front->next, previous = previous->previous) {
        core->work->steps++;
        if (serial_at(front) > serial) {
            previous = front->previous;
            break;
        }
    }
    chain_insert(jobs, previous, &job->in_line);
}

static struct job_line *line_for(struct coordinator *core, struct job_lines *lines,
                                 const struct job_spec *spec)
{
    const struct job_spec *size = shared_take(&core->shared, &job_spec_schema,
                                              &(struct job_spec){
                                                  .ranks = spec->ranks,
                                                  .whole_bundles = spec->whole_bundles,
                                                  .per_bundle = spec->per_bundle,
                                                  .resources = spec->resources,
                                                  .bundle_indices = spec->bundle_indices,
                                              });
    struct job_line *line;
    HASH_FIND_PTR(lines->by_size, &size, line);
    if (line) {
        shared_release(&core->shared, size);
        return line;
    }
    line = NEW(struct job_line);
    line->size = size;
    HASH_ADD_PTR(lines->by_size, size, line);
    return line;
}

void job_lines_leave(struct coordinator *core, struct job *job)
{
    struct job_line *line = job->line;
    if (!line)
        return;
    job->line = NULL;
    chain_remove(&line->jobs, &job->in_line);
    if (line->jobs.count || !line->size)
        return;
    assert(job->group->lines->by_size);
    HASH_DEL(job->group->lines->by_size, line);
    shared_release(&core->shared, line->size);
    free(line);
}

void job_lines_place(struct coordinator *core, struct job *job)
{
    if (job->spec->own_group || !job_wants_room(job))
        return;
    job_lines_leave(core, job);
    struct job_lines *lines = job->group->lines = job->group->lines ?: NEW(struct job_lines);
    job->line = job_has_active_launch(job) ? &lines->launched : line_for(core, lines, job->spec);
    insert_in_order(core, &job->line->jobs, job);
}

struct job *group_own_job(const struct group *group)
{
    struct job *first = CHAIN_ITEM(group->jobs.first, struct job, of_group);
    return first && first->spec->own_group ? first : NULL;
}

const struct chain *group_launched_jobs(const struct group *group)
{
    static const struct chain NONE;
    return group->lines ? &group->lines->launched.jobs : &NONE;
}

void job_lines_free(struct group *group)
{
    assert(!group->lines || (!group->lines->by_size && !group->lines->launched.jobs.count));
    free(group->lines);
    group->lines = NULL;
}
