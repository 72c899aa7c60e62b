/* An attached job: the main thread relays its output and reports its end, and another takes
 * signals. */
#include "client/cli/attach.h"

#include "client/cli/arrays.h"
#include "client/cli/input.h"
#include "client/cli/job_view.h"
#include "client/cli/relay.h"
#include "client/cli/terminal.h"
#include "client/cli/view.h"
#include "common/clock.h"
#include "common/id.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* After a signal and the ranks' grace, for an absent coordinator or a stalled reader. */
    ENDING_PATIENCE_MS = 30000,
};

struct attachment {
    struct relay relay;
    struct attached_job spec;
    struct short_text id;
    sigset_t signals;
};

static void tell(const char *sentence)
{
    terminal_restore();
    /* After the terminal's echo of ^C. */
    fputs(isatty(STDERR_FILENO) ? "\n" : "", stderr);
    complain("%s", sentence);
}

static void *report_forwarding(void *call)
{
    struct gangway_error error;
    if (gangway_finish(call, GANGWAY_FOREVER, &error) != GANGWAY_OK && error.code != GANGWAY_CLOSED)
        complain("a signal was not passed on: %s", error.message);
    return NULL;
}

static void forward_to_array(const struct attachment *attachment, int number)
{
    gangway_call *show = gangway_job_show(attachment->relay.client, attachment->id.text);
    const struct job_view *job =
        await_answer(show) == GANGWAY_OK ? CALL_RESULT(show, job_view) : NULL;
    int status;
    if (job)
        signal_array(attachment->relay.client, job, number, GANGWAY_ANY, &status);
    else
        complain("a signal was not passed on: %s", gangway_call_message(show));
    gangway_call_free(show);
}

/* Gives a signal that asks us to end, or zero at the deadline. Passes the others on meanwhile. */
static int await_signal(const struct attachment *attachment, int64_t deadline_us)
{
    while (clock_now().steady_us < deadline_us) {
        int number = sigtimedwait(&attachment->signals, NULL, &(struct timespec){.tv_sec = 1});
        if (number == SIGWINCH && attachment->spec.pty) {
            uint16_t rows;
            uint16_t columns;
            terminal_size(&rows, &columns);
            gangway_streams_resize(attachment->relay.streams, rows, columns);
        } else if ((number == SIGUSR1 || number == SIGUSR2) && attachment->spec.is_array) {
            forward_to_array(attachment, number);
        } else if (number == SIGUSR1 || number == SIGUSR2) {
            thread_start(report_forwarding,
                         gangway_job_signal(attachment->relay.client, attachment->id.text, number,
                                            GANGWAY_ANY));
        } else if (number > 0 && number != SIGWINCH) {
            return number;
        }
    }
    return 0;
}

/* The job is not cancelled: a coordinator that comes back takes this `run` to be only suspended. */
static _Noreturn void leave_unanswered(const struct attachment *attachment)
{
    struct sentence sentence = {0};
    sentence_add(&sentence,
                 "leaving without an answer, so the job may be left waiting or running: once the "
                 "coordinator is back, 'gangway job cancel %s' ends it",
                 attachment->id.text);
    tell(sentence.text);
    leave(EXIT_LOST);
}

/* Cancels the job at the first signal, and leaves it to the main thread to report its end. */
static void *handle_signals(void *context)
{
    const struct attachment *attachment = context;
    gangway_client *client = attachment->relay.client;
    int number = await_signal(attachment, NEVER_US);

    gangway_call *show = gangway_job_show(client, attachment->id.text);
    while (gangway_call_wait(show, NEWS_EVERY_MS) == GANGWAY_PENDING &&
           gangway_connected(client, NULL))
        continue;
    if (gangway_call_wait(show, 0) == GANGWAY_PENDING)
        leave_unanswered(attachment);
    const struct job_view *job = CALL_RESULT(show, job_view);
    if (job && job->detached) {
        tell("the job was detached, so it runs on");
        leave(SIGNAL_EXIT_BASE + number);
    }
    gangway_call_free(show);

    gangway_call *cancel = gangway_job_cancel(client, attachment->id.text);
    if (number == SIGINT)
        tell("cancelling the job; another Ctrl-C leaves without waiting for it to end");
    int64_t patience_ms = attachment->spec.grace_ms + ENDING_PATIENCE_MS;
    await_signal(attachment, clock_now().steady_us + patience_ms * MILLISECOND_US);
    if (gangway_call_wait(cancel, NEWS_EVERY_MS) == GANGWAY_PENDING)
        leave_unanswered(attachment);
    terminal_restore();
    leave(EXIT_LOST);
}

static void block_signals(sigset_t *signals)
{
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    sigaddset(signals, SIGUSR1);
    sigaddset(signals, SIGUSR2);
    sigaddset(signals, SIGWINCH);
    if (hang_up.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void on_start(struct relay *relay, uint32_t attempt)
{
    const struct attachment *attachment = CONTAINER_OF(relay, struct attachment, relay);
    if (attachment->spec.pty && !relay->started)
        terminal_want_raw(!relay->alone);
    if (attachment->spec.input)
        input_forward(relay->streams, attempt);
}

static bool has_one_rank(const struct gangway_job_spec *spec,
                         const struct gangway_job_extras *extras)
{
    if (extras->roles_count)
        return false;
    if (spec->ranks)
        return spec->ranks == 1;
    if (!spec->resources || extras->flags & GANGWAY_SUBMIT_PER_BUNDLE)
        return spec->bundle_indices_count == 1;
    return spec->ranks_per_node <= 1;
}

int run_attached(struct invocation *invocation, const struct gangway_job_spec *spec,
                 struct gangway_job_extras extras)
{
    gangway_client *client = cluster_client(invocation);
    prepare_to_attach();
    extras.flags |= spec->pty ? 0 : GANGWAY_SUBMIT_OUTLIVES_SILENCE;
    return attach_to(invocation, gangway_job_submit_with(client, spec, &extras),
                     (struct attached_job){spec->pty, spec->input, has_one_rank(spec, &extras),
                                           spec->grace_ms, extras.array != NULL});
}

/* Other threads use it until the process ends. */
static struct attachment attached;

void prepare_to_attach(void)
{
    block_signals(&attached.signals);
}

int attach_to(struct invocation *invocation, gangway_call *submit, struct attached_job spec)
{
    gangway_client *client = cluster_client(invocation);
    snprintf(attached.id.text, sizeof(attached.id.text), "%s", gangway_call_id(submit));
    const char *id = attached.id.text;
    gangway_call *ending = gangway_job_wait(client, id, GANGWAY_FOREVER);
    attached.spec = spec;
    struct reading reading = {GANGWAY_ANY, 0,
                              GANGWAY_STREAMS_FOLLOW | GANGWAY_STREAMS_RESTARTS |
                                  (isatty(STDIN_FILENO) ? GANGWAY_STREAMS_TYPED : 0),
                              -1};
    attached.relay = (struct relay){
        .client = client,
        .job = id,
        .streams = spec.is_array ? NULL
                                 : gangway_streams_open(client, id, reading.rank, reading.attempt,
                                                        reading.flags),
        .follows = true,
        .alone = spec.alone,
        .tagged = flag_given(invocation, "tag-output"),
        .spares_stdout = flag_given(invocation, "json"),
        .on_start = on_start,
    };
    thread_start(handle_signals, &attached);
    await_outcome(submit, (struct waiting){.client = client});
    confirm(submit);

    if (spec.is_array)
        relay_array(&attached.relay, reading);
    else
        relay_output(&attached.relay);
    await_outcome(ending, (struct waiting){.client = client});
    const struct job_view *job = FETCH(ending, job_view, &invocation->arena);
    if (attached.relay.left_line_open && job->state != JOB_SUCCEEDED)
        fputc('\n', stderr);
    /* A lone rank's last lines are on the screen just above. */
    bool shown = job->ranks.count == 1 && (attached.relay.wrote_stderr || spec.pty);
    int status = report_ending(job, !shown);
    /* A person at a terminal has seen the note, but a pipeline or script has only the status. */
    if (status == EXIT_DONE && attached.relay.lost_stdout && !attached.relay.spares_stdout &&
        !isatty(STDOUT_FILENO)) {
        complain("job %s SUCCEEDED, but its standard output here is incomplete",
                 title_of(job->name, job->id).text);
        status = EXIT_REFUSED;
    }
    if (flag_given(invocation, "json"))
        print_as_json(&job_view_schema, job);
    return status;
}
