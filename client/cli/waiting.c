/* Asks, less and less often, why a group or job waits, and watches the connection meanwhile. */
#include "client/cli/waiting.h"

#include "client/cli/view.h"
#include "common/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* Reasons hold numbers that keep changing, so they are asked for less and less often. */
    FIRST_INTERVAL_MS = 200,
    LONGEST_INTERVAL_MS = 30000,
    /* A restart that is over sooner is not worth a word. */
    QUIET_OUTAGE_MS = 2000,
    /* Nor is an estimate that has moved by less. */
    QUIET_SHIFT_MS = 2000,
    OUTAGE_LOOK_MS = 500, /* where there is no other news to look for */
};

static void look_for_outage(struct waiting *waiting, int64_t now_us)
{
    struct gangway_error why;
    bool connected = gangway_connected(waiting->client, &why);
    if (why.code == GANGWAY_CLOSED)
        return;
    if (connected || why.code == GANGWAY_PENDING) {
        if (waiting->told_away)
            sentence_add(&waiting->news, "the coordinator is back");
        waiting->away_since_us = 0;
        waiting->told_away = false;
    } else if (!waiting->away_since_us) {
        waiting->away_since_us = now_us;
    } else if (!waiting->told_away &&
               now_us - waiting->away_since_us > QUIET_OUTAGE_MS * MILLISECOND_US) {
        sentence_add(&waiting->news, "%s; waiting for it to come back", why.message);
        waiting->told_away = true;
    }
}

/* "" if the group or job no longer waits, or could not be shown. */
static const char *reason_for_waiting(const gangway_call *call)
{
    const struct job_view *job = CALL_RESULT(call, job_view);
    const struct explanation *group = CALL_RESULT(call, explanation);
    if (job)
        return job->ended_at ? "" : job->reason;
    return group && group->state != GROUP_REMOVED ? group->reason : "";
}

static int64_t estimated_start(const gangway_call *call)
{
    const struct job_view *job = CALL_RESULT(call, job_view);
    const struct explanation *group = CALL_RESULT(call, explanation);
    return job ? job->estimated_start : group ? group->estimated_start : 0;
}

static void look_for_reason(struct waiting *waiting, int64_t now_us)
{
    if (!waiting->asking && now_us >= waiting->ask_us)
        waiting->asking = waiting->show(waiting->client, waiting->id);
    if (!waiting->asking || gangway_call_wait(waiting->asking, 0) == GANGWAY_PENDING)
        return;
    const char *reason = reason_for_waiting(waiting->asking);
    int64_t start = estimated_start(waiting->asking);
    if (*reason && (strcmp(reason, waiting->reason.text) != 0 ||
                    llabs(start - waiting->estimated_start) > QUIET_SHIFT_MS)) {
        waiting->estimated_start = start;
        waiting->reason.length = 0;
        sentence_add(&waiting->reason, "%s", reason);
        sentence_add(&waiting->news, "waiting: %s", reason);
        if (start)
            sentence_add(&waiting->news, "; estimated start %s", coming_moment_text(start).text);
    }
    gangway_call_free(waiting->asking);
    waiting->asking = NULL;
    waiting->interval_ms = MIN(2 * waiting->interval_ms, LONGEST_INTERVAL_MS);
    waiting->ask_us = now_us + waiting->interval_ms * MILLISECOND_US;
}

const char *waiting_news(struct waiting *waiting)
{
    int64_t now_us = clock_now().steady_us;
    if (!waiting->interval_ms) {
        waiting->interval_ms = FIRST_INTERVAL_MS;
        waiting->ask_us = now_us + FIRST_INTERVAL_MS * MILLISECOND_US;
    }
    waiting->news.length = 0;
    look_for_outage(waiting, now_us);
    if (waiting->show && !waiting->news.length)
        look_for_reason(waiting, now_us);
    return waiting->news.length ? waiting->news.text : NULL;
}

enum gangway_code await_outcome(gangway_call *call, struct waiting waiting)
{
    enum gangway_code code;
    int64_t look_ms = waiting.show || waiting.signal ? NEWS_EVERY_MS : OUTAGE_LOOK_MS;
    while ((code = gangway_call_wait(call, look_ms)) == GANGWAY_PENDING) {
        if (waiting.signal && *waiting.signal)
            break;
        const char *news = waiting_news(&waiting);
        if (news)
            complain("%s", news);
    }
    gangway_call_free(waiting.asking);
    return code;
}
