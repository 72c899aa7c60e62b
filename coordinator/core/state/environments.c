/* An environment is found by its variables, laid end to end, and at a start by its serial. */
#include "coordinator/core/state/environments.h"
#include "coordinator/core/state/state.h"

/* The one that has these variables, or else a new one with that serial. */
static struct environment *find_or_add(struct environments *all, const struct text_list *variables,
                                       int64_t serial)
{
    size_t size = 0;
    EACH (variable, *variables)
        size += strlen(*variable) + 1;
    struct environment *added = must_allocate(1, sizeof(*added) + size);
    added->variables.items = must_allocate(variables->count, sizeof(char *));
    char *end = added->text;
    EACH (variable, *variables) {
        added->variables.items[added->variables.count++] = end;
        end = stpcpy(end, *variable) + 1;
    }

    struct environment *known;
    HASH_FIND(by_text, all->by_text, added->text, size, known);
    if (known) {
        free(added->variables.items);
        free(added);
        return known;
    }
    added->stored = (struct stored){.kind = RECORD_ENVIRONMENT, .serial = serial};
    HASH_ADD_KEYPTR(by_text, all->by_text, added->text, size, added);
    HASH_ADD(by_serial, all->by_serial, stored.serial, sizeof(serial), added);
    return added;
}

struct environment *environment_take(struct coordinator *core, const struct text_list *variables)
{
    if (!variables->count)
        return NULL;
    struct environment *environment =
        find_or_add(&core->environments, variables, core->counters.serial + 1);
    if (environment->stored.serial > core->counters.serial) {
        core->counters.serial++;
        journal_change(core, &environment->stored);
    }
    environment->users++;
    return environment;
}

static void destroy(struct environments *all, struct environment *environment)
{
    assert(all->by_text && all->by_serial);
    HASH_DELETE(by_text, all->by_text, environment);
    HASH_DELETE(by_serial, all->by_serial, environment);
    free(environment->variables.items);
    free(environment);
}

void environment_release(struct coordinator *core, struct environment *environment)
{
    if (!environment || --environment->users)
        return;
    journal_delete(core, &environment->stored);
    destroy(&core->environments, environment);
}

bool environment_restore(struct coordinator *core, int64_t serial,
                         const struct text_list *variables)
{
    return variables->count &&
           find_or_add(&core->environments, variables, serial)->stored.serial == serial;
}

struct environment *environment_find(const struct coordinator *core, int64_t serial)
{
    struct environment *environment;
    HASH_FIND(by_serial, core->environments.by_serial, &serial, sizeof(serial), environment);
    return environment;
}

void environments_free(struct coordinator *core)
{
    for (struct environment *each = core->environments.by_text, *next; each; each = next) {
        next = each->by_text.next;
        destroy(&core->environments, each);
    }
}
