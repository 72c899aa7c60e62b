/*
 * What heads say to each other. Their messages have no envelope, which is how
 * the shell tells them from those for the core.
 */
#pragma once

#include "protocol/codec.h"
#include "protocol/transport/server.h"

/* clang-format off */
SCHEMA_STRUCT(page_request, (TEXT, target, MAX_MESSAGE_BYTES)); /* a path with its query */
SCHEMA_STRUCT(page, (BYTES, response, ));

/* One that is parked is answered only when the cluster shuts down. */
SCHEMA_STRUCT(watch, (BOOL, parked, ));
SCHEMA_STRUCT(news, (BOOL, shutdown, ));

SCHEMA_UNION(head_message, HEAD_MESSAGE_NONE,
    (HEAD_MESSAGE_WATCH, watch, watch),
    (HEAD_MESSAGE_NEWS, news, news),
    (HEAD_MESSAGE_PAGE_REQUEST, page_request, page_request),
    (HEAD_MESSAGE_PAGE, page, page));
/* clang-format on */

bool is_head_message(struct bytes bytes);

void head_message_send(struct link *link, const struct head_message *message);
void head_message_answer(struct server *server, uint32_t connection,
                         const struct head_message *message);
