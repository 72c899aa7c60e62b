#include "coordinator/shell/standby/next_core.h"

#include "coordinator/shell/serving.h"

void next_core_load(struct next_core *next)
{
    if (next->contents.core)
        return;
    next->contents =
        (struct store_contents){.core = serving_make_core(next->shell, ELECTION_CONFIRMATION_US)};
    next->reading = (struct store_reading){replica_read, .context = &next->contents};
    writer_read(next->shell->writer, &next->reading);
}

void next_core_drop(struct next_core *next)
{
    if (!next->contents.core)
        return;
    writer_wait(next->shell->writer);
    coordinator_free(next->contents.core);
    next->contents.core = NULL;
}

struct coordinator *next_core_take(struct next_core *next, struct error *error)
{
    next_core_load(next);
    writer_wait(next->shell->writer);
    if (!next->reading.succeeded) {
        *error = next->reading.failure;
        next_core_drop(next);
    }
    struct coordinator *core = next->contents.core;
    next->contents.core = NULL;
    return core;
}
