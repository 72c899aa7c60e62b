/* Responses with the site's headers, and requests that are answered later. */
#pragma once

#include "protocol/client_messages.h"

#include <microhttpd.h>

#define TYPE_TEXT "text/plain; charset=utf-8"
#define TYPE_JSON "application/json"

struct MHD_Response *response_make(const char *type, const char *text,
                                   enum MHD_ResponseMemoryMode mode);

/* A request whose connection is suspended. It must be answered exactly once. */
struct visitor {
    struct MHD_Connection *connection;
    void (*wake)(struct MHD_Connection *connection);
};

/* The caller keeps its own reference to the response. */
void visitor_answer(struct visitor visitor, unsigned status, struct MHD_Response *response);
void visitor_answer_text(struct visitor visitor, unsigned status, const char *text);
void visitor_refuse(struct visitor visitor, const struct refusal *refusal);
