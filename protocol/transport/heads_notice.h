/*
 * On the channel of requests, a message that starts with a byte which msgpack never uses is the
 * transport's own. From a link it is that byte alone, and asks who leads. From a server it goes on
 * with a `struct heads`.
 */
#pragma once

#include "protocol/codec.h"
#include "protocol/heads.h"

#include <string.h>

#define HEADS_MARK UINT8_C(0xc1)

static inline bool is_about_heads(struct bytes bytes)
{
    return bytes.size > 0 && bytes.data[0] == HEADS_MARK;
}

/* NULL if nobody leads. */
static inline const struct head_view *heads_leader(const struct heads *heads)
{
    EACH (head, heads->items)
        if (head->role == HEAD_LEADER)
            return head;
    return NULL;
}

static inline bool heads_sender_leads(const struct heads *heads)
{
    const struct head_view *leader = heads_leader(heads);
    return leader ? strcmp(leader->address, heads->self) == 0 : heads->items.count == 0;
}
