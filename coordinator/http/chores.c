/* A chore's thread wakes the loop when it is done, and is joined there. */
#include "coordinator/http/chores.h"

static void *run(void *context)
{
    struct chore *chore = context;
    chore->work(chore);
    ev_async_send(chore->all->loop, &chore->worked);
    return NULL;
}

static void end(struct chore *chore)
{
    ev_async_stop(chore->all->loop, &chore->worked);
    chain_remove(&chore->all->running, &chore->link);
    chore->done(chore);
}

static void on_worked(struct ev_loop *loop, ev_async *worked, int events)
{
    (void)loop, (void)events;
    struct chore *chore = CONTAINER_OF(worked, struct chore, worked);
    pthread_join(chore->thread, NULL);
    end(chore);
}

void chore_start(struct chores *all, struct chore *chore)
{
    chore->all = all;
    ev_async_init(&chore->worked, on_worked);
    ev_async_start(all->loop, &chore->worked);
    chain_append(&all->running, &chore->link);
    if (pthread_create(&chore->thread, NULL, run, chore) != 0)
        end(chore);
}

void chores_finish(struct chores *all)
{
    while (all->running.first)
        on_worked(all->loop, &CONTAINER_OF(all->running.first, struct chore, link)->worked, 0);
}
