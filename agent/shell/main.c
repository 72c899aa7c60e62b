/*
 * gangway-agent is two processes: the sentinel, which `gangway start` makes, and its child, the
 * agent. Each outlives the other just long enough to see the ranks gone and say goodbye. In a
 * restart, each begins here again with what it has handed itself.
 */
#include "agent/shell/identity_file.h"
#include "agent/shell/node.h"
#include "agent/shell/node_folder.h"
#include "agent/shell/restart.h"
#include "agent/shell/sentinel.h"
#include "agent/shell/survivors.h"
#include "common/log.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* The signals that either process heeds wait until it is ready for them. */
static void hold_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    daemon_ignore_stray_signals();
    sigset_t heeded = sentinel_signals();
    sigprocmask(SIG_BLOCK, &heeded, NULL);
}

/*
 * ROCm narrows the GPUs twice: by ROCR_VISIBLE_DEVICES, and within those by HIP_VISIBLE_DEVICES, or
 * else CUDA_VISIBLE_DEVICES. So ranks keep the first, and the second gives the node's ids.
 */
static void heed_rocm(struct agent_settings *settings, struct arena *arena)
{
    const char *inner = getenv("HIP_VISIBLE_DEVICES");
    const char *outer = getenv("ROCR_VISIBLE_DEVICES");
    if (inner)
        setenv("CUDA_VISIBLE_DEVICES", inner, false);
    if (!outer)
        return;
    struct text_list all = {ARENA_NEW(arena, const char *, settings->environment.count + 1), 0};
    all.items[all.count++] = arena_format(arena, "ROCR_VISIBLE_DEVICES=%s", outer);
    EACH (variable, settings->environment)
        all.items[all.count++] = *variable;
    settings->environment = all;
}

/* Returns in both processes. `lifeline` is a socket between them. */
static bool fork_agent(pid_t *agent, int *lifeline, struct error *error)
{
    int ends[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 || (*agent = fork()) < 0)
        return fail(error, ERROR_FAILED, "cannot start the agent: %m");
    close(ends[*agent == 0 ? 1 : 0]);
    *lifeline = ends[*agent == 0 ? 0 : 1];
    return true;
}

static int run(struct agent_settings *settings, struct arena *arena)
{
    struct error error;
    pid_t agent;
    int lifeline;
    heed_rocm(settings, arena);
    if (!node_folder_take(settings, arena, &error) || !survivors_mark(settings->folder, &error) ||
        !sentinel_await_earlier_ranks(settings, &error) || !node_folder_fill(settings, &error) ||
        !fork_agent(&agent, &lifeline, &error)) {
        log_error("%s", error.message);
        daemon_report_failure(&error);
        return EXIT_FAILURE;
    }
    if (agent)
        return sentinel_watch(settings, agent, lifeline, arena) ? EXIT_SUCCESS : EXIT_FAILURE;
    return node_run(settings, lifeline, NULL, NULL) ? EXIT_SUCCESS : AGENT_EXIT_GAVE_UP;
}

static int go_on(const struct arrival *arrival, struct arena *arena)
{
    struct handed_node *handed = restart_arrive(arrival, arena);
    struct agent_settings *settings = &handed->settings;
    int lifeline = (int)handed->lifeline;
    if (handed->agent)
        return node_run(settings, lifeline, arrival, handed->agent) ? EXIT_SUCCESS
                                                                    : AGENT_EXIT_GAVE_UP;
    arrival_settle(arrival);
    struct error error;
    if (!identity_file_keep(settings->folder, &error))
        log_warning("%s", error.message);
    restart_tell_agent(lifeline);
    return sentinel_watch(settings, (pid_t)handed->agent_pid, lifeline, arena) ? EXIT_SUCCESS
                                                                               : EXIT_FAILURE;
}

int main(void)
{
    hold_signals();
    memory_tune();
    struct arena arena = {0};
    struct agent_settings settings;
    struct error error;
    int status = EXIT_FAILURE;
    struct arrival arrival = arrival_find(&arena);
    if (arrival.kind != ARRIVAL_NONE)
        status = go_on(&arrival, &arena);
    else if (daemon_read_settings(&agent_settings_schema, &arena, &settings, &error))
        status = run(&settings, &arena);
    else
        fprintf(stderr, "%s\n", error.message);
    arena_clear(&arena);
    /* nng's threads still run, and exit handlers can hang on a lock that one of them holds. */
    _exit(status);
}
