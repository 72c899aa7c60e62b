/* `gangway stop`. It signals this machine's daemons, or asks the coordinator to stop them all. */
#include "client/cli/cluster.h"
#include "client/cli/commands.h"
#include "client/cli/daemon_folders.h"
#include "client/cli/print.h"
#include "client/cli/running_daemons.h"
#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    POLL_US = 2000,
    PATIENCE_MS = 3000, /* before saying what is being waited for */
    MAX_LISTED_RANKS = 20,
};

/* A rank's file is locked for as long as any of its processes lives. */
static bool is_locked(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool locked = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(file);
    return locked;
}

static bool is_held_though_deleted(const char *path, const struct deleted_files *deleted)
{
    EACH (file, *deleted)
        if (strcmp(file->path, path) == 0)
            return true;
    return false;
}

static void refuse_if_ranks_run(const struct daemons *daemons, const struct deleted_files *deleted,
                                struct arena *arena)
{
    int count = 0;
    EACH (daemon, *daemons) {
        /* A rank's file is also deleted when it has ended, so that alone says nothing. */
        struct daemon_record holder;
        struct deleted_files lost = find_holder_of_deleted(deleted, daemon->folder, 0, &holder)
                                        ? *deleted
                                        : (struct deleted_files){0};
        struct text_list files =
            past_and_present_entries(arena_format(arena, "%s/ranks", daemon->folder), &lost, arena);
        EACH (file, files) {
            const char *name = basename(*file); /* JOB.ATTEMPT.RANK */
            const char *last_dot = strrchr(name, '.');
            if (last_dot && (is_locked(*file) || is_held_though_deleted(*file, &lost)) &&
                ++count <= MAX_LISTED_RANKS)
                complain("node %s runs rank %s of job %.*s", daemon->node, last_dot + 1,
                         (int)strcspn(name, "."), name);
        }
    }
    if (count > 0)
        quit_with(EXIT_REFUSED,
                  "nothing was stopped, since that would end %d running rank%s: wait, cancel the "
                  "job, or add --force",
                  count, plural(count));
}

static void ask_to_stop(const struct daemon *daemon)
{
    const struct daemon_record *record =
        daemon_runs_here(&daemon->holder) ? &daemon->holder : &daemon->agent;
    if (daemon_runs_here(record) && kill(record->pid, SIGTERM) != 0 && errno != ESRCH)
        quit_with(EXIT_REFUSED, "cannot stop process %d (%m): run this as the user who started it",
                  record->pid);
    /* One that was suspended would never see the request. */
    if (daemon_runs_here(&daemon->holder))
        kill(daemon->holder.pid, SIGCONT);
    if (daemon_runs_here(&daemon->agent))
        kill(daemon->agent.pid, SIGCONT);
}

static int64_t patience_deadline_us(void)
{
    return clock_now().steady_us + PATIENCE_MS * MILLISECOND_US;
}

static bool ends_by(const struct daemon *daemon, int64_t deadline_us)
{
    while (daemon_is_running(daemon)) {
        if (clock_now().steady_us > deadline_us)
            return false;
        usleep(POLL_US);
    }
    return true;
}

static void stop_all(const struct daemons *daemons, bool nodes, struct arena *arena)
{
    EACH (daemon, *daemons)
        if ((daemon->node != NULL) == nodes)
            ask_to_stop(daemon);
    int64_t deadline_us = patience_deadline_us();
    EACH (daemon, *daemons) {
        if ((daemon->node != NULL) != nodes || ends_by(daemon, deadline_us))
            continue;
        complain("waiting for %s (process %d)%s", daemon_title(daemon, arena), daemon->holder.pid,
                 nodes ? ", whose ranks have their grace time" : "");
        ends_by(daemon, NEVER_US);
    }
}

/* Nothing is signalled: what runs on this machine may belong to another cluster. */
static void stop_cluster(struct invocation *invocation, const struct daemons *daemons)
{
    gangway_client *client = cluster_client(invocation);
    confirm(gangway_shut_down(client, flag_given(invocation, "force")));
    while (gangway_connected(client, NULL))
        usleep(POLL_US);
    int64_t deadline_us = patience_deadline_us();
    EACH (daemon, *daemons)
        if (!ends_by(daemon, deadline_us))
            complain("%s still runs on this machine: 'gangway stop' ends it",
                     daemon_title(daemon, &invocation->arena));
}

static void report(struct invocation *invocation, const struct daemons *daemons)
{
    bool as_json = flag_given(invocation, "json");
    bool coordinator = false;
    json_t *nodes = json_array();
    EACH (daemon, *daemons) {
        if (daemon_is_running(daemon))
            continue;
        if (daemon->node)
            json_array_append_new(nodes, json_string(daemon->node));
        coordinator |= !daemon->node;
        if (!as_json)
            print_line("Stopped %s.", daemon_title(daemon, &invocation->arena));
    }
    json_t *result = json_pack("{s:o,s:b}", "nodes", nodes, "coordinator", coordinator);
    if (as_json)
        print_json(result);
    else if (flag_given(invocation, "cluster"))
        print_line("The cluster has shut down.");
    else if (daemons->count == 0)
        print_line("Nothing to stop: it is not running from this home on this machine.");
    json_decref(result);
}

static int run_stop(struct invocation *invocation)
{
    flags_exclude(invocation, "node-name", "coordinator-only");
    flags_exclude(invocation, "node-name", "cluster");
    flags_exclude(invocation, "coordinator-only", "cluster");
    bool whole_cluster = flag_given(invocation, "cluster");
    if (!whole_cluster && flag_given(invocation, "address"))
        quit_with(EXIT_INVALID, "--address needs --cluster: otherwise 'stop' acts on this machine");

    struct deleted_files deleted = find_deleted_files(&invocation->arena);
    struct daemons daemons = find_daemons(invocation, &deleted);
    if (whole_cluster) {
        stop_cluster(invocation, &daemons);
    } else {
        if (!flag_given(invocation, "force"))
            refuse_if_ranks_run(&daemons, &deleted, &invocation->arena);
        /* The coordinator must still be there to hear the agents' goodbyes. */
        stop_all(&daemons, true, &invocation->arena);
        stop_all(&daemons, false, &invocation->arena);
    }
    report(invocation, &daemons);
    return EXIT_DONE;
}

static const struct flag stop_flags[] = {
    FLAG("node-name", "NAME", "only this node"),
    FLAG("coordinator-only", NULL, "only the coordinator; agents and their ranks run on"),
    FLAG("cluster", NULL, "the coordinator and every agent, on all machines"),
    FLAG("force", NULL, "even if that ends running ranks"),
    {0},
};

const struct command stop_command = {
    .name = "stop",
    .summary = "Stop what was started from this home on this machine",
    .details = "Returns when the daemons are gone. The store is kept for the next 'start --head'.",
    .example = "gangway stop\ngangway stop --node-name n2 --force",
    .flags = {stop_flags, cluster_flags, json_flags},
    .run = run_stop,
};
