#include "tests/unit/heads/rig.h"

#include <stdio.h>

struct rig rig;

static void ask(void *context, const struct etcd_request *request)
{
    struct head *head = context;
    ck_assert(!head->asks);
    head->asks = true;
    head->request_is_lost = false;
    head->request = etcd_copy_request(request, &rig.arena);
    head->asked_us = rig.now.steady_us;
}

static void apply(void *context, struct log_batch_list batches, struct log_position position)
{
    struct head *head = context;
    head->applies = true;
    head->batches = batches;
    head->target = position;
}

static void copy(void *context, const char *address, bool diverged)
{
    struct head *head = context;
    head->was_set_aside |= diverged;
    EACH (source, rig.heads)
        if (strcmp(source->address, address) == 0)
            head->source = source;
}

static void lead(void *context, int64_t term)
{
    struct head *head = context;
    ck_assert_int_gt(term, head->position.term);
    head->leads = true;
    head->terms++;
}

static void stop_leading(void *context, const char *reason)
{
    struct head *head = context;
    head->leads = false;
    head->why_it_stopped = arena_format(&rig.arena, "%s", reason);
}

static void answer(struct head *head)
{
    bool is_late = rig.now.steady_us - head->asked_us >= ELECTION_REQUEST_TIMEOUT_US;
    head->request_is_lost |= head->cable == CABLE_DROPS_REQUESTS;
    bool works = head->cable == CABLE_WORKS && !head->request_is_lost;
    if (!works && !is_late)
        return;
    head->asks = false;
    struct etcd_answer found = {0};
    if (!head->request_is_lost)
        found = etcd_execute(&rig.etcd, &head->request, &rig.arena);
    election_answered(head->election, rig.now, works ? &found : NULL, "timed out");
}

static void write_store(struct head *head)
{
    head->applies = false;
    if (!head->disk_full) {
        EACH (batch, head->batches)
            head->store = arena_format(&rig.arena, "%s%.*s", head->store, (int)batch->bytes.size,
                                       batch->bytes.data);
        head->position = head->target;
    }
    election_applied(head->election, rig.now, head->disk_full ? "the disk is full" : NULL);
}

static void copy_store(struct head *head)
{
    const struct head *source = head->source;
    head->source = NULL;
    if (source->leads) {
        head->store = source->store;
        head->position = source->position;
        head->copies++;
    }
    election_copied(head->election, rig.now, head->position, source->leads ? NULL : "refused");
}

void pass(int64_t duration_ms)
{
    for (; duration_ms > 0; duration_ms--) {
        rig.now.steady_us += MILLISECOND_US;
        rig.now.wall_ms++;
        EACH (head, rig.heads) {
            if (!head->election || head->paused)
                continue;
            if (head->asks)
                answer(head);
            if (head->applies)
                write_store(head);
            if (head->source)
                copy_store(head);
            election_turn(head->election, rig.now);
        }
    }
}

void start(struct head *head)
{
    struct election_options options = rig.options;
    options.address = head->address;
    options.seed = (uint64_t)(rig.now.steady_us + head->address[0]);
    options.position = head->position;
    options.ran_alone = *head->store && !head->position.term;
    head->election =
        election_new(&options, &(struct election_io){head, ask, apply, copy, lead, stop_leading});
}

void crash(struct head *head)
{
    election_free(head->election);
    head->election = NULL;
    head->leads = head->asks = head->applies = false;
    head->source = NULL;
}

void begin(struct election_options options)
{
    EACH (head, rig.heads)
        crash(head);
    etcd_wipe(&rig.etcd);
    arena_clear(&rig.arena);
    rig = (struct rig){.heads.count = COUNT_OF(rig.heads.items),
                       .options = options,
                       .now = {1000 * SECOND_US, INT64_C(1800000000000)}};
    EACH (head, rig.heads) {
        snprintf(head->address, sizeof(head->address), "%c:6479", 'a' + (int)(head - A));
        head->store = "";
    }
}

void begin_with_three(struct election_options options)
{
    begin(options);
    rig.options.may_begin = true;
    start(A);
    rig.options.may_begin = false;
    pass(100);
    start(B);
    start(C);
    pass(1500);
    ck_assert_ptr_eq(leader(), A);
    append(A, "1", 2000);
    expect_stores("1");
}

void append(struct head *head, const char *batch, int64_t duration_ms)
{
    ck_assert(head->leads);
    election_append(head->election, (struct bytes){(const uint8_t *)batch, strlen(batch)});
    pass(duration_ms);
}

struct election_view view(struct head *head)
{
    return election_view(head->election, rig.now);
}

bool is_confirmed(const struct head *head)
{
    return election_is_confirmed(head->election, rig.now);
}

struct head *leader(void)
{
    struct head *found = NULL;
    EACH (head, rig.heads) {
        ck_assert(!found || !head->leads);
        found = head->leads ? head : found;
    }
    return found;
}

void expect_stores(const char *text)
{
    EACH (head, rig.heads)
        if (head->election)
            ck_assert_str_eq(head->store, text);
}
