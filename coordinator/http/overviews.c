/* A document for each search text, which all who ask for it while it is being made wait for. */
#include "coordinator/http/overviews.h"

#include "common/clock.h"
#include "coordinator/core/report/overview.h"
#include "coordinator/http/process.h"

enum {
    KEPT_DOCUMENTS = 8,
    LEAST_KEEP_MS = 500,
};

/* Between two pieces, so that whatever has come in meanwhile is served. */
#define REST_SECONDS 0.0005

struct document {
    struct chain_link of_all;
    struct chain_link among_making;
    char *sought;
    VECTOR(struct visitor) visitors; /* there are some exactly while it is being made */
    struct overview_cursor cursor;
    VECTOR(void *) pieces;
    int64_t cost_us;
    struct MHD_Response *response;
    int64_t fresh_until_us;
};

/* Connections that are still sending the response hold references of their own. */
static void drop_response(struct document *document)
{
    if (document->response)
        MHD_destroy_response(document->response);
    document->response = NULL;
}

static void destroy(struct overviews *overviews, struct document *document)
{
    EACH (visitor, document->visitors)
        visitor_answer_text(*visitor, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "The coordinator has stopped.\n");
    EACH (piece, document->pieces)
        free(*piece);
    chain_remove(&overviews->all, &document->of_all);
    chain_remove(&overviews->making, &document->among_making);
    drop_response(document);
    VECTOR_FREE(document->visitors);
    VECTOR_FREE(document->pieces);
    free(document->sought);
    free(document);
}

static void on_printed(void *context, unsigned status, struct MHD_Response *response)
{
    struct document *document = context;
    EACH (visitor, document->visitors)
        visitor_answer(*visitor, status, response);
    document->visitors.count = 0;
    document->response = response;
    if (status == MHD_HTTP_OK)
        document->fresh_until_us = clock_now().steady_us + MAX(LEAST_KEEP_MS * MILLISECOND_US,
                                                               document->cost_us * KEEP_FACTOR);
}

static void take_piece(struct overviews *overviews, struct document *document)
{
    struct coordinator *core = overviews->source->settled_core(overviews->source->context);
    if (!core) {
        destroy(overviews, document);
        return;
    }
    int64_t before_us = process_thread_time_us();
    VECTOR_PUSH(document->pieces, overview_next(core, &document->cursor));
    document->cost_us += process_thread_time_us() - before_us;
    chain_remove(&overviews->making, &document->among_making);
    if (document->cursor.stage != OVERVIEW_DONE) {
        chain_append(&overviews->making, &document->among_making);
        return;
    }
    void **pieces = document->pieces.items;
    size_t count = document->pieces.count;
    memset(&document->pieces, 0, sizeof(document->pieces));
    printing_start(overviews->chores, &overview_schema, pieces, count, on_printed, document);
}

static void plan_next_piece(struct overviews *overviews)
{
    if (!overviews->making.first || ev_is_active(&overviews->next_piece))
        return;
    ev_now_update(overviews->chores->loop);
    ev_timer_set(&overviews->next_piece, REST_SECONDS, 0);
    ev_timer_start(overviews->chores->loop, &overviews->next_piece);
}

static void on_next_piece(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct overviews *overviews = CONTAINER_OF(timer, struct overviews, next_piece);
    if (overviews->making.first)
        take_piece(overviews, CONTAINER_OF(overviews->making.first, struct document, among_making));
    plan_next_piece(overviews);
}

void overviews_open(struct overviews *overviews, const struct site_source *source,
                    struct chores *chores)
{
    *overviews = (struct overviews){.source = source, .chores = chores};
    ev_init(&overviews->next_piece, on_next_piece);
}

static struct document *document_for(struct overviews *overviews, const char *sought)
{
    EACH_IN_CHAIN (known, overviews->all, struct document, of_all)
        if (strcmp(known->sought, sought) == 0)
            return known;
    EACH_IN_CHAIN (old, overviews->all, struct document, of_all)
        if (overviews->all.count >= KEPT_DOCUMENTS && !old->visitors.count)
            destroy(overviews, old);
    struct document *document = NEW(struct document);
    document->sought = must_copy_text(sought);
    return document;
}

void overviews_get(struct overviews *overviews, const char *sought, struct visitor visitor)
{
    struct document *document = document_for(overviews, sought);
    chain_remove(&overviews->all, &document->of_all);
    chain_append(&overviews->all, &document->of_all);
    if (clock_now().steady_us < document->fresh_until_us) {
        visitor_answer(visitor, MHD_HTTP_OK, document->response);
        return;
    }
    VECTOR_PUSH(document->visitors, visitor);
    if (document->visitors.count > 1)
        return;
    drop_response(document);
    document->cost_us = 0;
    document->cursor = (struct overview_cursor){.sought = *sought ? document->sought : NULL};
    chain_append(&overviews->making, &document->among_making);
    plan_next_piece(overviews);
}

void overviews_close(struct overviews *overviews)
{
    ev_timer_stop(overviews->chores->loop, &overviews->next_piece);
    EACH_IN_CHAIN (document, overviews->all, struct document, of_all)
        destroy(overviews, document);
}
