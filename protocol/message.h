/*
 * The envelope around everything that travels: the msgpack array [version, sender, body]. That much
 * is the same in every protocol version, so that any two can tell who has to be upgraded.
 */
#pragma once

#include "protocol/agent_messages.h"
#include "protocol/client_messages.h"
#include "protocol/codec.h"

enum {
    PROTOCOL_VERSION = 2,
};

/* clang-format off */
/* The coordinator answers another version with MESSAGE_NONE, in an envelope of its own version. */
SCHEMA_UNION(message, MESSAGE_NONE,
    (MESSAGE_JOIN, join, join),
    (MESSAGE_AGENT_POLL, agent_poll, agent_poll),
    (MESSAGE_GOODBYE, goodbye, goodbye),
    (MESSAGE_WELCOME, welcome, welcome),
    (MESSAGE_ORDERS, orders, orders),
    (MESSAGE_DISMISSAL, dismissal, dismissal),
    (MESSAGE_BEACON, beacon, beacon),
    (MESSAGE_CLIENT_POLL, client_poll, client_poll),
    (MESSAGE_RESULTS, results, results),
    (MESSAGE_EVENTS, events, event_page));
/* clang-format on */

struct envelope {
    int64_t version;
    struct id sender; /* a node, a client, or, from the coordinator, the cluster */
    struct message body;
};

/* Replaces the buffer's contents. Refuses a message past MAX_MESSAGE_BYTES. */
bool message_encode(struct id sender, const struct message *body, struct buffer *out,
                    struct error *error);

/*
 * The body is allocated in `arena`. On ERROR_VERSION the version and sender are filled in, and the
 * sentence, worded for the side that dialled, says which side to upgrade.
 */
bool message_decode(struct bytes bytes, struct arena *arena, struct envelope *envelope,
                    struct error *error);
