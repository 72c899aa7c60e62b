/*
 * No callback of the machine may call it, so its orders are noted, and carried out after its turn.
 *
 * The core hears that a batch is safe as soon as etcd has it. The leader's own store follows, and
 * only a search waits for that.
 */
#include "coordinator/shell/standby/head.h"

#include "common/log.h"
#include "coordinator/shell/alarm.h"
#include "coordinator/shell/etcd/gateway.h"
#include "coordinator/shell/etcd/json_calls.h"
#include "coordinator/shell/serving.h"
#include "coordinator/shell/standby/leader_watch.h"
#include "coordinator/shell/standby/messages.h"
#include "coordinator/shell/standby/next_core.h"
#include "coordinator/shell/standby/page_relay.h"
#include "coordinator/shell/standby/replica.h"
#include "coordinator/shell/standby/roster.h"
#include "coordinator/shell/store_fetch.h"
#include "protocol/credentials/seal.h"

#include <stdio.h>
#include <string.h>

#define LATE_US SECOND_US
#define OUTAGE_US                                                                   \
    (6 * SECOND_US) /* a core's timers count from its loading, so none is kept long \
                     */
#define FIRST_ANSWER_US (2 * SECOND_US) /* after which a start need not wait for etcd */

struct due_orders {
    bool stop_leading;
    bool apply;
    struct log_batch_list batches;
    struct log_position position;
    bool copy;
    struct address_text source;
    bool lead;
};

struct head {
    struct shell *shell;
    struct address_text address;
    struct digest secret;
    struct gateway *gateway;
    struct election_io io;
    struct election *election;
    bool turn_due;
    ev_timer alarm;
    struct due_orders orders;
    int64_t started_us;
    bool ran_alone;
    bool closing;
    bool has_served; /* a core's batch was stored */

    /* The core's, until they can begin. */
    struct record_change_list batch;
    const struct history_search *search;
    int64_t appended_us; /* zero unless the core awaits etcd */

    struct log_position position; /* of the store, once what it was given is written */
    bool applying;
    VECTOR(struct record_change) applied;
    struct arena applied_bytes;

    struct next_core next_core;

    struct store_fetch *fetch;
    bool diverged;
    int64_t judged_term; /* in which that was found */

    struct leader_watch watch;
    VECTOR(uint32_t) watchers; /* the connections of other heads' watches */
    struct page_relay pages;
};

static void on_answer(void *context, const char *url, long status, struct bytes body,
                      const struct error *failure)
{
    struct head *head = context;
    struct arena arena = {0};
    struct etcd_answer answer;
    struct error error;
    if (!failure && !etcd_answer_read(url, status, body, &arena, &answer, &error))
        failure = &error;
    election_answered(head->election, clock_now(), failure ? NULL : &answer,
                      failure ? failure->message : NULL);
    arena_clear(&arena);
    head->turn_due = true;
}

static void order_ask(void *context, const struct etcd_request *request)
{
    struct head *head = context;
    gateway_post(head->gateway, etcd_request_path(request), etcd_request_json(request),
                 ELECTION_REQUEST_TIMEOUT_US / MILLISECOND_US, on_answer, head);
}

static void order_apply(void *context, struct log_batch_list batches, struct log_position position)
{
    struct due_orders *orders = &((struct head *)context)->orders;
    orders->apply = true;
    orders->batches = batches;
    orders->position = position;
}

static void order_copy(void *context, const char *address, bool diverged)
{
    struct head *head = context;
    head->orders.copy = true;
    snprintf(head->orders.source.text, sizeof(head->orders.source.text), "%s", address);
    head->diverged = diverged;
}

static void order_lead(void *context, int64_t term)
{
    (void)term;
    ((struct head *)context)->orders.lead = true;
}

static void order_stop_leading(void *context, const char *reason)
{
    (void)reason;
    struct due_orders *orders = &((struct head *)context)->orders;
    orders->stop_leading = true;
    orders->lead = false;
}

static void lead(struct head *head)
{
    struct error error;
    struct coordinator *core = next_core_take(&head->next_core, &error);
    head->closing = false;
    if (core)
        serving_begin(head->shell, core);
    else
        shell_stop(head->shell, &error);
}

/* Loading takes most of a takeover, so it begins while the leader may only be late. */
static void prepare_to_lead(struct head *head, const struct election_view *view)
{
    bool is_near = view->quiet_us >= LATE_US && view->quiet_us < OUTAGE_US;
    if (is_near && view->role == ELECTION_STANDBY && view->position.term && !head->applying)
        next_core_load(&head->next_core);
    else if (!is_near && writer_is_idle(head->shell->writer))
        next_core_drop(&head->next_core);
}

static void stop_leading(struct head *head)
{
    head->batch.count = 0;
    head->search = NULL;
    head->appended_us = 0;
    head->watchers.count = 0;
    if (head->shell->core)
        serving_end(head->shell);
}

void head_written(struct head *head, const struct error *failure)
{
    head->applying = false;
    head->applied.count = 0;
    arena_clear(&head->applied_bytes);
    election_applied(head->election, clock_now(), failure ? failure->message : NULL);
    head->turn_due = true;
}

static void apply(struct head *head, struct log_batch_list batches, struct log_position position)
{
    EACH (batch, batches) {
        struct record_change_list changes;
        struct error error;
        if (!batch_open(&head->secret, batch, &head->applied_bytes, &changes, &error)) {
            head_written(head, &error);
            return;
        }
        EACH (change, changes)
            VECTOR_PUSH(head->applied, *change);
    }
    VECTOR_PUSH(head->applied, position_to_record(position, &head->applied_bytes));
    next_core_drop(&head->next_core);
    head->position = position;
    head->applying = true;
    struct record_change_list all = {head->applied.items, head->applied.count};
    if (batches.count > 1)
        changes_drop_outdated(&all, &head->applied_bytes);
    writer_write(head->shell->writer, all.items, all.count);
    if (head->appended_us && batches.count) {
        serving_stored(head->shell, NULL, clock_now().steady_us - head->appended_us);
        head->appended_us = 0;
        head->has_served = true;
    }
}

static void on_fetched(void *context, const struct error *failure)
{
    struct head *head = context;
    head->fetch = NULL;
    struct log_position position = {0};
    struct error error;
    next_core_drop(&head->next_core);
    writer_wait(head->shell->writer);
    int64_t harmless_term = head->diverged        ? 0
                            : head->position.term ? head->judged_term
                                                  : INT64_MAX;
    if (!failure && !replica_take_copy(head->shell, harmless_term, &position, &error))
        failure = &error;
    if (!failure)
        head->position = position;
    election_copied(head->election, clock_now(), position, failure ? failure->message : NULL);
    head->turn_due = true;
}

static void copy(struct head *head, const char *source)
{
    struct shell *shell = head->shell;
    struct address address;
    struct path path;
    struct error error;
    head->judged_term = election_view(head->election, clock_now()).term;
    if (!address_parse(source, &address, &error) ||
        !replica_prepare_copy(shell->settings.folder, &path, &error) ||
        !(head->fetch = store_fetch_start(shell->loop, &address, shell->credentials, path.text,
                                          on_fetched, head, &error)))
        on_fetched(head, &error);
}

static void carry_out_orders(struct head *head)
{
    struct due_orders orders = head->orders;
    head->orders = (struct due_orders){0};
    if (orders.stop_leading)
        stop_leading(head);
    if (orders.apply)
        apply(head, orders.batches, orders.position);
    if (orders.copy)
        copy(head, orders.source.text);
    if (orders.lead)
        lead(head);
}

static void pass_on_cores_work(struct head *head)
{
    if (head->search && !head->applying) {
        writer_search(head->shell->writer, head->search);
        head->search = NULL;
    }
    struct instant now = clock_now();
    if (!head->batch.count || election_view(head->election, now).role != ELECTION_LEADER)
        return;
    struct arena arena = {0};
    election_append(head->election, batch_seal(&head->secret, head->position, head->batch, &arena));
    arena_clear(&arena);
    head->batch.count = 0;
    head->appended_us = now.steady_us;
}

void head_turn(struct head *head)
{
    struct shell *shell = head->shell;
    if (!head->turn_due)
        return;
    while (head->turn_due && !shell->stopping) {
        head->turn_due = false;
        pass_on_cores_work(head);
        alarm_set(shell->loop, &head->alarm, election_turn(head->election, clock_now()));
        carry_out_orders(head);
    }
    struct election_view view = election_view(head->election, clock_now());
    if (view.role == ELECTION_REFUSED) {
        struct error error;
        error_set(&error, ERROR_REFUSED, "%s", view.trouble);
        shell_stop(shell, &error);
    }
    prepare_to_lead(head, &view);
    leader_watch_follow(&head->watch,
                        strcmp(view.leader, head->address.text) == 0 ? "" : view.leader);
    roster_publish(shell->server, head->address.text, &view, shell->core != NULL);
}

void head_append(struct head *head, const struct record_change *changes, size_t count)
{
    head->batch = (struct record_change_list){(struct record_change *)changes, (uint32_t)count};
    head->turn_due = true;
}

void head_search(struct head *head, const struct history_search *search)
{
    head->search = search;
    head->turn_due = true;
}

bool head_is_confirmed(const struct head *head, struct instant now)
{
    return election_is_confirmed(head->election, now);
}

const char *head_trouble(struct head *head)
{
    return election_view(head->election, clock_now()).trouble;
}

bool head_has_joined(struct head *head)
{
    struct election_view view = election_view(head->election, clock_now());
    return view.position.term || (!head->ran_alone && view.role != ELECTION_STARTING);
}

bool head_has_settled(struct head *head, struct error *why)
{
    struct election_view view = election_view(head->election, clock_now());
    bool knows = view.role == ELECTION_STARTING
                     ? clock_now().steady_us - head->started_us > FIRST_ANSWER_US
                     : *view.leader || *view.trouble;
    if (view.role == ELECTION_LEADER ? head->has_served
                                     : view.position.term && !head->ran_alone && knows)
        return true;
    return fail(why, ERROR_UNAVAILABLE, "%s", *view.trouble ? view.trouble : "etcd is slow");
}

bool head_may_leave(struct head *head, struct error *error)
{
    enum election_role role = election_view(head->election, clock_now()).role;
    return role == ELECTION_LEADER || role == ELECTION_CLOSED ||
           fail(error, ERROR_REFUSED,
                "only the leader can go on alone, and this head does not lead: 'gangway status' "
                "says which does");
}

bool head_leave(struct head *head, struct error *error)
{
    if (election_view(head->election, clock_now()).role == ELECTION_CLOSED)
        return true;
    if (!head->closing) {
        head->closing = election_close(head->election, clock_now(), error);
        head->turn_due = true;
        head_turn(head);
    }
    return head->closing && fail(error, ERROR_UNAVAILABLE, "etcd has not confirmed the log's end");
}

void head_disconnected(struct head *head, uint32_t connection)
{
    EACH (watcher, head->watchers)
        if (*watcher == connection)
            *watcher = head->watchers.items[--head->watchers.count];
}

static void send_news(struct head *head, uint32_t connection, bool shutdown)
{
    head_message_answer(head->shell->server, connection,
                        &(struct head_message){HEAD_MESSAGE_NEWS, .news.shutdown = shutdown});
}

static void take_head_message(struct head *head, uint32_t connection, struct bytes bytes)
{
    struct arena arena = {0};
    struct head_message message;
    if (!codec_decode(&head_message_schema, bytes, &arena, &message, NULL)) {
        server_disconnect(head->shell->server, connection);
        head_disconnected(head, connection);
    } else if (message.kind == HEAD_MESSAGE_PAGE_REQUEST) {
        page_relay_serve(head->shell, connection, message.page_request.target);
    } else if (message.kind == HEAD_MESSAGE_WATCH && message.watch.parked) {
        head_disconnected(head, connection);
        VECTOR_PUSH(head->watchers, connection);
    } else {
        send_news(head, connection, false);
    }
    arena_clear(&arena);
}

bool head_take_request(struct head *head, uint32_t connection, struct principal principal,
                       struct bytes bytes)
{
    if (principal.kind == PRINCIPAL_CLUSTER && is_head_message(bytes))
        take_head_message(head, connection, bytes);
    else if (!head->shell->core)
        server_turn_away(head->shell->server, connection);
    else
        return false;
    return true;
}

void head_tell_of_shutdown(struct head *head)
{
    EACH (watcher, head->watchers)
        send_news(head, *watcher, true);
}

static bool has_core(void *context)
{
    return ((struct head *)context)->shell->core;
}

static void relay_page(void *context, const char *target, raw_done *done, void *asker)
{
    struct head *head = context;
    page_relay_ask(&head->pages, head->watch.leader.text, target, done, asker);
}

static void on_leader_lost(struct leader_watch *watch)
{
    struct head *head = CONTAINER_OF(watch, struct head, watch);
    election_lost(head->election, clock_now(), watch->leader.text);
    head->turn_due = true;
}

static void on_shut_down(struct leader_watch *watch)
{
    log_info("stopping: the cluster was shut down");
    shell_stop(CONTAINER_OF(watch, struct head, watch)->shell, NULL);
}

/* With a store that follows the log, it is the stranger at that address who is mistaken. */
static void on_token_refused(struct leader_watch *watch, const struct error *why)
{
    (void)why;
    struct head *head = CONTAINER_OF(watch, struct head, watch);
    struct error error;
    error_set(&error, ERROR_TOKEN,
              "this etcd serves a cluster with another token, led by %s: give that one with "
              "--token-file, or use another etcd",
              watch->leader.text);
    if (!election_view(head->election, clock_now()).position.term &&
        !head->shell->settings.etcd.replaces)
        shell_stop(head->shell, &error);
}

static void on_alarm(struct ev_loop *loop, ev_timer *alarm, int events)
{
    (void)loop, (void)events;
    CONTAINER_OF(alarm, struct head, alarm)->turn_due = true;
}

static bool open_parts(struct head *head, struct store_contents *contents, struct error *error)
{
    struct shell *shell = head->shell;
    const struct coordinator_settings *settings = &shell->settings;
    return seal_secret_derive(settings->token, &head->secret, error) &&
           (head->gateway = gateway_open(shell->loop, &settings->etcd, error)) &&
           (shell->store = store_open(settings->folder, replica_read, contents, error));
}

struct head *head_start(struct shell *shell, struct error *error)
{
    const struct coordinator_settings *settings = &shell->settings;
    struct address own = {.port = server_port(shell->server)};
    snprintf(own.host, sizeof(own.host), "%s", settings->own_host);
    struct head *head = NEW(struct head);
    *head = (struct head){
        .shell = shell,
        .address = address_text(&own),
        .io = {head, order_ask, order_apply, order_copy, order_lead, order_stop_leading},
        .turn_due = true,
        .started_us = clock_now().steady_us,
        .watch = {shell->loop, shell->credentials, on_leader_lost, on_shut_down,
                  .refused = on_token_refused},
        .pages.shell = shell,
        .next_core.shell = shell,
    };
    struct store_contents contents = {0};
    if (!open_parts(head, &contents, error)) {
        free(head);
        return NULL;
    }
    if (settings->etcd.replaces)
        contents.position = (struct log_position){0};
    head->position = contents.position;
    head->ran_alone = contents.has_records && !contents.position.term;
    struct election_options options = {
        .address = head->address.text,
        .position = contents.position,
        .ran_alone = head->ran_alone,
        .replaces_log = settings->etcd.replaces,
        .may_begin = settings->etcd.begins,
    };
    memcpy(&options.seed, id_random().bytes, sizeof(options.seed));
    head->election = election_new(&options, &head->io);
    http_set_relay(shell->http, (struct http_relay){head, has_core, relay_page});
    ev_init(&head->alarm, on_alarm);
    return head;
}

void head_stop(struct head *head)
{
    if (!head)
        return;
    store_fetch_cancel(head->fetch);
    page_relay_give_up(&head->pages);
}
