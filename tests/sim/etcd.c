/* The way to etcd and back. A request can be lost, lose its answer, or land after it was given up.
 */
#include "tests/unit/heads/model/etcd.h"

#include "coordinator/heads/keys.h"
#include "tests/sim/heads.h"

#define LATEST_REQUEST_US SECONDS(3)

struct exchange {
    struct sim_head *head;
    int64_t incarnation;
    int64_t deadline_us;
    bool is_lost; /* with the etcd that it was on its way to */
    struct arena arena;
    struct etcd_request request;
    struct etcd_answer answer;
    struct chain_link link;
};

static struct {
    struct memory_etcd keys;
    struct memory_etcd snapshot;
    int64_t snapshot_us;
    int64_t down_until_us;
    struct chain exchanges;
} etcd;

static void discard(struct exchange *exchange)
{
    chain_remove(&etcd.exchanges, &exchange->link);
    arena_clear(&exchange->arena);
    free(exchange);
}

static void tell(struct sim_head *head, int64_t incarnation, const struct etcd_answer *answer)
{
    if (incarnation != head->incarnation)
        return;
    election_answered(head->election, place_now(&head->place), answer, "it took too long");
    heads_turn_soon(head);
}

static void time_out(void *subject, int64_t incarnation)
{
    tell(subject, incarnation, NULL);
}

static void give_up(const struct exchange *exchange)
{
    int64_t left_us = exchange->deadline_us - world.now_us;
    after(chance(70) ? left_us : between(0, MAX(left_us, 0)), &exchange->head->place, time_out,
          exchange->head, exchange->incarnation);
}

static void arrive_at_head(void *subject, int64_t detail)
{
    (void)detail;
    struct exchange *exchange = subject;
    tell(exchange->head, exchange->incarnation, &exchange->answer);
    discard(exchange);
}

static bool befalls(void)
{
    return heads_are_at_risk() && chance(1);
}

static int64_t latency_us(void)
{
    return between(100, befalls() ? ELECTION_REQUEST_TIMEOUT_US / 2 : 1500);
}

static void arrive_at_etcd(void *subject, int64_t was_given_up)
{
    struct exchange *exchange = subject;
    struct place *place = &exchange->head->place;
    bool lands = !exchange->is_lost && etcd.down_until_us <= world.now_us &&
                 place->mute_until_us <= world.now_us;
    if (lands)
        exchange->answer = etcd_execute(&etcd.keys, &exchange->request, &exchange->arena);
    coverage.late_writes +=
        was_given_up && exchange->request.compared && exchange->answer.succeeded;
    if (lands && !was_given_up && place->deaf_until_us <= world.now_us && !befalls()) {
        after(latency_us(), place, arrive_at_head, exchange, 0);
        return;
    }
    if (!was_given_up)
        give_up(exchange);
    discard(exchange);
}

void etcd_ask(void *context, const struct etcd_request *request)
{
    struct sim_head *head = context;
    struct exchange *exchange = NEW(struct exchange);
    exchange->head = head;
    exchange->incarnation = head->incarnation;
    exchange->deadline_us = world.now_us + ELECTION_REQUEST_TIMEOUT_US;
    exchange->request = etcd_copy_request(request, &exchange->arena);
    chain_append(&etcd.exchanges, &exchange->link);
    bool is_late = befalls() || (request->compared && befalls());
    if (is_late)
        give_up(exchange);
    after(is_late ? between(0, chance(50) ? LATEST_REQUEST_US : ELECTION_REQUEST_TIMEOUT_US)
                  : latency_us(),
          NULL, arrive_at_etcd, exchange, is_late);
}

void etcd_lose_quorum(int64_t until_us)
{
    trace(NULL, "etcd has NO QUORUM until %.3f", (double)until_us / SECOND_US);
    etcd.down_until_us = MAX(etcd.down_until_us, until_us);
}

void etcd_take_snapshot(void)
{
    if (etcd.snapshot_us)
        return;
    etcd_copy(&etcd.snapshot, &etcd.keys);
    etcd.snapshot_us = world.now_us;
}

bool etcd_lose_keys(void)
{
    if (etcd.down_until_us > world.now_us)
        return false;
    /* No request outlasts the restoring of a real etcd. */
    bool restores = etcd.snapshot_us && etcd.snapshot_us + LATEST_REQUEST_US < world.now_us;
    trace(NULL, "etcd is %s", restores ? "RESTORED" : "WIPED");
    coverage.etcds_lost++;
    EACH_IN_CHAIN (exchange, etcd.exchanges, struct exchange, link)
        exchange->is_lost = true;
    etcd_wipe(&etcd.keys);
    if (restores)
        etcd_copy(&etcd.keys, &etcd.snapshot);
    etcd.snapshot_us = 0;
    return true;
}

bool etcd_log_is_empty(void)
{
    return !etcd_size(&etcd.keys, LOG_KEYS);
}

void etcd_free(void)
{
    EACH_IN_CHAIN (exchange, etcd.exchanges, struct exchange, link)
        discard(exchange);
    etcd_wipe(&etcd.keys);
    etcd_wipe(&etcd.snapshot);
    etcd.snapshot_us = etcd.down_until_us = 0;
}
