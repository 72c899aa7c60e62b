/*
 * gangway-agent is two processes: the sentinel, which `gangway start` makes, and its child, the
 * agent. Each outlives the other just long enough to see the ranks gone and say goodbye.
 */
#include "agent/shell/node.h"
#include "agent/shell/sentinel.h"
#include "agent/shell/token_file.h"
#include "common/daemon/folder.h"
#include "common/daemon/log_file.h"
#include "common/log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The signals that either process heeds wait until it is ready for them. */
static void hold_signals(void)
{
    /* A batch system sends its warnings to every process of the allocation. */
    static const int ignored[] = {SIGPIPE, SIGHUP,    SIGXFSZ, SIGUSR1, SIGUSR2, SIGALRM,
                                  SIGPROF, SIGVTALRM, SIGIO,   SIGPWR,  SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        signal(number, SIG_IGN);
    sigset_t heeded = sentinel_signals();
    sigprocmask(SIG_BLOCK, &heeded, NULL);
}

static bool take_folder(struct agent_settings *settings, struct arena *arena, struct error *error)
{
    char *folder = realpath(settings->folder, NULL);
    if (!folder)
        return fail(error, ERROR_FAILED, "cannot use the node folder %s: %m", settings->folder);
    settings->folder = arena_copy(arena, folder, strlen(folder));
    free(folder);
    return daemon_claim_folder(settings->folder, error) &&
           daemon_open_log(settings->folder, "agent.log", settings->foreground, error);
}

/* Returns in both processes. `lifeline` ends, in the agent, when the sentinel does. */
static bool fork_agent(pid_t *agent, int *lifeline, struct error *error)
{
    int ends[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || pipe2(ends, O_CLOEXEC) != 0 ||
        (*agent = fork()) < 0)
        return fail(error, ERROR_FAILED, "cannot start the agent: %m");
    close(ends[*agent == 0 ? 1 : 0]);
    *lifeline = ends[0];
    return true;
}

static int run(struct agent_settings *settings, struct arena *arena)
{
    struct error error;
    pid_t agent;
    int lifeline;
    if (!take_folder(settings, arena, &error) || !sentinel_await_earlier_ranks(settings, &error) ||
        !token_file_save(settings->token_file, settings->token, &error) ||
        !fork_agent(&agent, &lifeline, &error)) {
        log_error("%s", error.message);
        daemon_report_failure(&error);
        return EXIT_FAILURE;
    }
    if (agent)
        return sentinel_watch(settings, agent) ? EXIT_SUCCESS : EXIT_FAILURE;
    return node_run(settings, lifeline) ? EXIT_SUCCESS : AGENT_EXIT_GAVE_UP;
}

int main(void)
{
    hold_signals();
    daemon_tune_memory();
    struct arena arena = {0};
    struct agent_settings settings;
    struct error error;
    int status = EXIT_FAILURE;
    if (daemon_read_settings(&agent_settings_schema, &arena, &settings, &error))
        status = run(&settings, &arena);
    else
        fprintf(stderr, "%s\n", error.message);
    arena_clear(&arena);
    /* nng's threads still run, and exit handlers can hang on a lock that one of them holds. */
    _exit(status);
}
