/* What the stages of an overview share: naming groups, and walks that can be resumed. */
#include "coordinator/core/report/overview_parts.h"

void piece_name_group(struct overview_piece *piece, const struct group *group)
{
    struct named_group *named;
    HASH_FIND_PTR(piece->named, &group, named);
    if (named)
        return;
    named = ARENA_NEW(&piece->core->work->scratch, struct named_group, 1);
    named->group = group;
    HASH_ADD_PTR(piece->named, group, named);
    const struct job *job = *group->spec->name ? NULL : job_find(piece->core, group->progress.job);
    VECTOR_PUSH(piece->holders, (struct overview_holder){group->entry.id, group->progress.job,
                                                         job ? job->spec->name : group->spec->name,
                                                         group->spec->user});
}

/* After one that has ended, the next that came before it and still lives. */
static const struct chain_link *resume(const struct catalog *catalog, const struct chain *chain,
                                       struct id id)
{
    const struct entry *entry = catalog_find(catalog, id);
    while (entry && chain == &catalog->live && !entry_is_live(entry))
        entry = entry->by_id.prev;
    return entry ? &entry->in_catalog : NULL;
}

bool piece_walk(struct overview_piece *piece, const struct catalog *catalog,
                const struct chain *chain,
                void (*visit)(struct overview_piece *piece, const struct entry *entry))
{
    struct id *next = &piece->cursor->next;
    const struct chain_link *link = id_is_set(*next) ? resume(catalog, chain, *next) : chain->last;
    for (; link && piece->core->work->steps++ <= piece->last_step; link = link->previous)
        visit(piece, CONTAINER_OF(link, struct entry, in_catalog));
    *next = link ? CONTAINER_OF(link, struct entry, in_catalog)->id : (struct id){{0}};
    return !link;
}
