/* Each printing is a chore, and works on copies that the core never sees. */
#include "coordinator/http/printing.h"

#include "common/memory.h"
#include "protocol/json.h"

struct printing {
    struct chore chore;
    const struct schema *schema;
    void **pieces;
    size_t count;
    char *text;
    printing_done *done;
    void *context;
};

static void join(json_t *whole, json_t *piece)
{
    const char *name;
    json_t *value;
    json_object_foreach (piece, name, value) {
        json_t *known = json_object_get(whole, name);
        if (json_is_array(known)
                ? json_array_extend(known, value)
                : (!known || !json_is_null(value)) && json_object_set(whole, name, value))
            out_of_memory();
    }
}

static void print(struct chore *chore)
{
    struct printing *printing = CONTAINER_OF(chore, struct printing, chore);
    json_t *whole = json_object();
    for (size_t i = 0; i < printing->count; i++) {
        json_t *piece = schema_to_json(printing->schema, printing->pieces[i]);
        if (!whole || !piece)
            out_of_memory();
        join(whole, piece);
        json_decref(piece);
    }
    printing->text = json_dumps(whole, JSON_DUMP_FLAGS | JSON_COMPACT);
    if (!printing->text)
        out_of_memory();
    json_decref(whole);
}

static void hand_over(struct chore *chore)
{
    struct printing *printing = CONTAINER_OF(chore, struct printing, chore);
    struct MHD_Response *response =
        printing->text ? response_make(TYPE_JSON, printing->text, MHD_RESPMEM_MUST_FREE)
                       : response_make(TYPE_TEXT, "The coordinator cannot start a thread.\n",
                                       MHD_RESPMEM_PERSISTENT);
    printing->done(printing->context, printing->text ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE,
                   response);
    for (size_t i = 0; i < printing->count; i++)
        free(printing->pieces[i]);
    free(printing->pieces);
    free(printing);
}

void printing_start(struct chores *chores, const struct schema *schema, void **pieces, size_t count,
                    printing_done *done, void *context)
{
    struct printing *printing = NEW(struct printing);
    *printing = (struct printing){
        {.work = print, .done = hand_over}, schema, pieces, count, NULL, done, context};
    chore_start(chores, &printing->chore);
}

static void answer(void *visitor, unsigned status, struct MHD_Response *response)
{
    visitor_answer(*(struct visitor *)visitor, status, response);
    MHD_destroy_response(response);
    free(visitor);
}

void printing_answer(struct chores *chores, const struct schema *schema, const void *value,
                     struct visitor visitor)
{
    void **piece = NEW(void *);
    *piece = schema_must_clone(schema, value);
    struct visitor *kept = NEW(struct visitor);
    *kept = visitor;
    printing_start(chores, schema, piece, 1, answer, kept);
}
