/* An intrusive doubly linked list. A zeroed chain is empty and a zeroed link is in no chain. */
#pragma once

#include "common/list.h"

#include <stdbool.h>

struct chain_link {
    struct chain_link *previous;
    struct chain_link *next;
};

struct chain {
    struct chain_link *first;
    struct chain_link *last;
    uint32_t count;
};

/* For a link that is either in this chain or in none. */
static inline bool chain_holds(const struct chain *chain, const struct chain_link *link)
{
    return link->previous || chain->first == link;
}

/* Inserts `link` after `previous`, or first when that is NULL. */
static inline void chain_insert(struct chain *chain, struct chain_link *previous,
                                struct chain_link *link)
{
    link->previous = previous;
    link->next = previous ? previous->next : chain->first;
    *(previous ? &previous->next : &chain->first) = link;
    *(link->next ? &link->next->previous : &chain->last) = link;
    chain->count++;
}

/* Does nothing if the chain holds the link already. */
static inline void chain_append(struct chain *chain, struct chain_link *link)
{
    if (!chain_holds(chain, link))
        chain_insert(chain, chain->last, link);
}

/* Does nothing if the chain does not hold the link. */
static inline void chain_remove(struct chain *chain, struct chain_link *link)
{
    if (!chain_holds(chain, link))
        return;
    *(link->previous ? &link->previous->next : &chain->first) = link->next;
    *(link->next ? &link->next->previous : &chain->last) = link->previous;
    *link = (struct chain_link){0};
    chain->count--;
}

/* Reorders the chain by rising key. Aborts when memory runs out. */
void chain_sort(struct chain *chain, int64_t (*key)(struct chain_link *link));

static inline void *chain_item(struct chain_link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

/* The `type` whose field `member` is `link`, or NULL for no link. */
#define CHAIN_ITEM(link, type, member) ((type *)chain_item((link), offsetof(type, member)))

/* Points `item` at each element. The body may remove or free that element, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_IN_CHAIN(item, chain, type, member)                                    \
    for (type *item = CHAIN_ITEM((chain).first, type, member), *item##_next = NULL; \
         item && (item##_next = CHAIN_ITEM(item->member.next, type, member), true); \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */
