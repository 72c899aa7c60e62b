/* `gangway backup`: a copy of the store, while the coordinator runs. */
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/leftover.h"
#include "client/cli/print.h"
#include "common/amount.h"
#include "common/resources.h"

#include <semaphore.h>
#include <signal.h>

static sem_t interrupted;
static volatile sig_atomic_t interruption;

static void on_interruption(int number)
{
    interruption = number;
    sem_post(&interrupted);
}

/* Leaving closes the client, and that removes the unfinished file. */
static void *leave_when_interrupted(void *unused)
{
    (void)unused;
    while (sem_wait(&interrupted) != 0)
        continue;
    leave(SIGNAL_EXIT_BASE + interruption);
}

static int run_backup(struct invocation *invocation)
{
    gangway_client *client = cluster_client(invocation);
    sem_init(&interrupted, 0, 0);
    catch_interruptions(on_interruption);
    signal(SIGXFSZ, SIG_IGN);
    gangway_call *call = gangway_backup(client, invocation->operands.items[0]);
    thread_start(leave_when_interrupted, NULL);
    const struct backup_view *backup = FETCH(call, backup_view, &invocation->arena);
    if (flag_given(invocation, "json"))
        print_as_json(&backup_view_schema, backup);
    else
        print_line("The store is copied to %s (%s). Guard it as you do the token.", backup->file,
                   amount_text(RESOURCE_MEMORY, backup->bytes).text);
    return EXIT_DONE;
}

const struct command backup_command = {
    .name = "backup",
    ONE_OPERAND("FILE"),
    .summary = "Copy the coordinator's store to a file here, while it runs",
    .details = "For administrators. FILE is replaced only by a whole copy. To restore it, make it\n"
               "coordinator/store.db in the home of a head that is stopped.",
    .example = "gangway backup gangway-$(date +%F).db",
    .flags = {json_flags, cluster_flags},
    .run = run_backup,
};
