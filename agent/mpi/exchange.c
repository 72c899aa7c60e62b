/*
 * What the MPI servers of a world's nodes do together. Each posts letters to the bulletin on the
 * first node and reads everybody's, its own too, so all see one order. Roles with the same first
 * node share a bulletin, so authors are numbered from the world's first rank.
 *
 * A rank that succeeds without calling MPI_Init would leave the others waiting for ever. So while
 * any waits, the server looks at the job now and then, and posts the ranks that have ended. By the
 * time that letter is read, so is every letter that was posted for those ranks.
 */
#define SCHEMA_TABLES
#include "agent/mpi/server.h"
#include "common/chain.h"
#include "common/memory.h"
#include "protocol/codec.h"

#include <ev.h>
#include <sys/param.h>

#define FIRST_LOOK_S 0.5
#define SLOWEST_LOOK_S 8.0

enum {
    /* libpmix does not tell us of a refusal. One that has not joined by then has had one. */
    REFUSAL_TICKS = 10,
};

/* clang-format off */
SCHEMA_ENUM(letter_kind,
    (LETTER_FENCE, "fence"),  /* this node's ranks have reached a fence, and add this data */
    (LETTER_FETCH, "fetch"),  /* the data of this rank is wanted */
    (LETTER_OFFER, "offer"),  /* and here it is */
    (LETTER_ENDED, "ended")); /* this rank has exited with 0 */

SCHEMA_STRUCT(letter,
    (ENUM, kind, letter_kind),
    (COUNT, dialect, UINT32_MAX),
    (INDEXES, ranks, ),
    (BYTES, data, ));
/* clang-format on */

/* A caller that waits: for its own letter to come back, or for a rank's data. */
struct waiter {
    struct chain_link link;
    uint32_t rank;
    exchange_done *done;
    void *context;
};

struct fence {
    struct chain_link link;
    struct letter *terms; /* the dialect and the ranks */
    bool *awaited;        /* by node */
    uint32_t awaited_count;
    struct buffer data;
    struct waiter *waiter; /* NULL until this node's letter has come */
};

struct draft {
    struct chain_link link;
    struct buffer encoded;
};

static struct {
    struct chain drafts; /* the first is being posted */
    int64_t posted;
    uint32_t read;
    struct chain fences; /* oldest first */
    struct chain fencers;
    struct chain fetchers;
    void (*look_up)(uint32_t rank);

    uint32_t *joins; /* by rank, since a rank may run one MPI program after another */
    uint32_t most_joins;
    uint32_t unrecognised;
    uint32_t unrecognised_ticks;
    ev_timer look;
    double look_pause_s;
    double look_due_s;
    bool looking;
} exchange;

static void post_first_draft(void);

static void on_posted(const struct payload *payload)
{
    (void)payload;
    struct draft *draft = CHAIN_ITEM(exchange.drafts.first, struct draft, link);
    chain_remove(&exchange.drafts, &draft->link);
    buffer_free(&draft->encoded);
    free(draft);
    if (exchange.drafts.count)
        post_first_draft();
}

static void post_first_draft(void)
{
    const struct draft *draft = CHAIN_ITEM(exchange.drafts.first, struct draft, link);
    struct note note = {orders.first_rank + layout.here, ++exchange.posted,
                        buffer_bytes(&draft->encoded)};
    errand_ask_first_node(
        &(struct question){QUESTION_POST_NOTE, .post_note = {orders.job, orders.attempt, note}},
        on_posted);
}

static void post(struct letter letter)
{
    struct draft *draft = NEW(struct draft);
    codec_must_encode(&letter_schema, &letter, &draft->encoded);
    chain_append(&exchange.drafts, &draft->link);
    if (exchange.drafts.count == 1)
        post_first_draft();
}

static void add_waiter(struct chain *waiters, struct waiter terms)
{
    struct waiter *waiter = NEW(struct waiter);
    *waiter = terms;
    chain_append(waiters, &waiter->link);
}

void exchange_greet(void)
{
    exchange.unrecognised++;
    exchange.unrecognised_ticks = 0;
    tell_agent((struct mpi_news){.kind = MPI_NEWS_GREETED});
}

void exchange_join(uint32_t rank)
{
    exchange.unrecognised--;
    exchange.joins[rank]++;
    exchange.most_joins = MAX(exchange.most_joins, exchange.joins[rank]);
    tell_agent((struct mpi_news){MPI_NEWS_JOINED, .rank = rank});
}

void exchange_fence(enum dialect dialect, struct index_list ranks, struct bytes data,
                    exchange_done *done, void *context)
{
    add_waiter(&exchange.fencers, (struct waiter){.done = done, .context = context});
    post((struct letter){LETTER_FENCE, dialect, ranks, data});
}

void exchange_fetch(uint32_t rank, exchange_done *done, void *context)
{
    add_waiter(&exchange.fetchers, (struct waiter){.rank = rank, .done = done, .context = context});
    post((struct letter){LETTER_FETCH, .ranks = {&rank, 1}});
}

void exchange_offer(uint32_t rank, struct bytes data)
{
    post((struct letter){LETTER_OFFER, .ranks = {&rank, 1}, .data = data});
}

static bool takes_part(const struct letter *terms, uint32_t rank)
{
    return terms->ranks.count == 0 || indices_hold(&terms->ranks, rank);
}

static bool is_same_fence(const struct letter *a, const struct letter *b)
{
    return a->dialect == b->dialect && a->ranks.count == b->ranks.count &&
           (!a->ranks.count ||
            memcmp(a->ranks.items, b->ranks.items, a->ranks.count * sizeof(uint32_t)) == 0);
}

/* The oldest such fence that awaits the node, or else a new one. */
static struct fence *fence_for(const struct letter *letter, uint32_t node)
{
    EACH_IN_CHAIN (fence, exchange.fences, struct fence, link)
        if (fence->awaited[node] && is_same_fence(fence->terms, letter))
            return fence;
    struct fence *fence = NEW(struct fence);
    fence->terms = schema_must_clone(
        &letter_schema, &(struct letter){.dialect = letter->dialect, .ranks = letter->ranks});
    fence->awaited = must_allocate(layout.nodes.count, sizeof(bool));
    EACH (rank, letter->ranks)
        fence->awaited[layout.node_of.items[*rank]] = true;
    for (uint32_t i = 0; i < layout.nodes.count; i++) {
        fence->awaited[i] |= !letter->ranks.count || i == node;
        fence->awaited_count += fence->awaited[i];
    }
    chain_append(&exchange.fences, &fence->link);
    return fence;
}

static void take_fence(const struct letter *letter, uint32_t node)
{
    struct fence *fence = fence_for(letter, node);
    if (letter->data.size && !buffer_append(&fence->data, letter->data))
        out_of_memory();
    if (node == layout.here && exchange.fencers.first) {
        fence->waiter = CHAIN_ITEM(exchange.fencers.first, struct waiter, link);
        chain_remove(&exchange.fencers, &fence->waiter->link);
    }
    fence->awaited[node] = false;
    if (--fence->awaited_count)
        return;
    chain_remove(&exchange.fences, &fence->link);
    if (fence->waiter)
        fence->waiter->done(fence->waiter->context, buffer_bytes(&fence->data));
    buffer_free(&fence->data);
    free(fence->waiter);
    free(fence->awaited);
    free(fence->terms);
    free(fence);
}

static void take_offer(uint32_t rank, struct bytes data)
{
    EACH_IN_CHAIN (waiter, exchange.fetchers, struct waiter, link) {
        if (waiter->rank != rank)
            continue;
        chain_remove(&exchange.fetchers, &waiter->link);
        waiter->done(waiter->context, data);
        free(waiter);
    }
}

/* Whether ranks of this node are held up until that one calls. */
static bool is_awaited(uint32_t rank)
{
    EACH_IN_CHAIN (fence, exchange.fences, struct fence, link)
        if (fence->waiter && fence->awaited[layout.node_of.items[rank]] &&
            takes_part(fence->terms, rank))
            return true;
    return is_local(rank) && exchange.joins[rank] < exchange.most_joins;
}

static void take_letter(const struct letter *letter, uint32_t node)
{
    if (letter->kind == LETTER_FENCE) {
        take_fence(letter, node);
        return;
    }
    EACH (rank, letter->ranks) {
        if (letter->kind == LETTER_FETCH && is_local(*rank))
            exchange.look_up(*rank);
        else if (letter->kind == LETTER_OFFER)
            take_offer(*rank, letter->data);
        else if (letter->kind == LETTER_ENDED && is_awaited(*rank))
            give_up("rank %u ended without calling MPI_Init, in which the other ranks wait for it",
                    orders.first_rank + *rank);
    }
}

static void take_note(const struct note *note)
{
    uint32_t node = note->author - orders.first_rank;
    if (node >= layout.node_of.count)
        return;
    struct arena arena = {0};
    struct letter letter;
    bool valid = node < layout.nodes.count &&
                 codec_decode(&letter_schema, note->data, &arena, &letter, &(struct error){0});
    for (uint32_t i = 0; valid && i < letter.ranks.count; i++)
        valid = letter.ranks.items[i] < layout.node_of.count;
    if (valid)
        take_letter(&letter, node);
    else
        give_up("another node's MPI start-up data cannot be read");
    arena_clear(&arena);
}

static void on_notes(const struct payload *payload)
{
    if (payload) {
        EACH (note, payload->answer.notes.items)
            take_note(note);
        exchange.read += payload->answer.notes.items.count;
    }
    struct read_notes read = {orders.job, orders.attempt, exchange.read};
    errand_ask_first_node(&(struct question){QUESTION_READ_NOTES, .read_notes = read}, on_notes);
}

static void on_job(const struct payload *payload)
{
    exchange.looking = false;
    if (payload->job.attempt != orders.attempt)
        return;
    EACH (rank, payload->job.ranks) {
        uint32_t number = rank->rank - orders.first_rank;
        if (rank->state == RANK_SUCCEEDED && number < layout.node_of.count && is_awaited(number)) {
            post((struct letter){LETTER_ENDED, .ranks = {&number, 1}});
            return;
        }
    }
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    if (exchange.unrecognised && ++exchange.unrecognised_ticks == REFUSAL_TICKS)
        give_up(MPI_REFUSAL);
    bool waits = false;
    for (uint32_t rank = 0; rank < layout.node_of.count && !waits; rank++)
        waits = is_awaited(rank);
    if (!waits) {
        exchange.look_pause_s = 0;
    } else if (!exchange.looking && ev_now(loop) >= exchange.look_due_s) {
        exchange.looking = true;
        exchange.look_pause_s = MIN(MAX(2 * exchange.look_pause_s, FIRST_LOOK_S), SLOWEST_LOOK_S);
        exchange.look_due_s = ev_now(loop) + exchange.look_pause_s;
        errand_show_job(on_job);
    }
}

void exchange_start(void (*look_up)(uint32_t rank))
{
    exchange.look_up = look_up;
    exchange.joins = must_allocate(layout.node_of.count, sizeof(uint32_t));
    ev_timer_init(&exchange.look, on_tick, FIRST_LOOK_S, FIRST_LOOK_S);
    ev_timer_start(EV_DEFAULT, &exchange.look);
    on_notes(NULL);
}
