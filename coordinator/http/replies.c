/* The headers that every response has, and the status for each kind of refusal. */
#include "coordinator/http/replies.h"

#include "common/memory.h"

#include <string.h>

static const struct {
    const char *name;
    const char *value;
} HEADERS[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"}, /* the key is in the page's address */
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"},
    {"Connection", "close"}, /* so that a connection's deadline is that of one request */
};

struct MHD_Response *response_make(const char *type, const char *text,
                                   enum MHD_ResponseMemoryMode mode)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, mode);
    bool made = response && MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; made && i < COUNT_OF(HEADERS); i++)
        made = MHD_add_response_header(response, HEADERS[i].name, HEADERS[i].value);
    if (!made)
        out_of_memory();
    return response;
}

void visitor_answer(struct visitor visitor, unsigned status, struct MHD_Response *response)
{
    MHD_queue_response(visitor.connection, status, response);
    visitor.wake(visitor.connection);
}

void visitor_answer_text(struct visitor visitor, unsigned status, const char *text)
{
    struct MHD_Response *response = response_make(TYPE_TEXT, text, MHD_RESPMEM_MUST_COPY);
    visitor_answer(visitor, status, response);
    MHD_destroy_response(response);
}

void visitor_refuse(struct visitor visitor, const struct refusal *refusal)
{
    bool is_forbidden = refusal->code == ERROR_REFUSED || refusal->code == ERROR_TOKEN;
    visitor_answer_text(visitor,
                        is_forbidden                         ? MHD_HTTP_FORBIDDEN
                        : refusal->code == ERROR_UNAVAILABLE ? MHD_HTTP_SERVICE_UNAVAILABLE
                                                             : MHD_HTTP_NOT_FOUND,
                        refusal->message);
}
