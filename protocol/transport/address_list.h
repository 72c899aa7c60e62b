/* The addresses of a cluster's heads: as users write them, and as they are remembered on disk. */
#pragma once

#include "protocol/heads.h"
#include "protocol/transport/link.h"

enum {
    MAX_ADDRESSES = 3 * MAX_HEADS, /* a head may be known by a name, by numbers and as loopback */
};

struct address_list {
    struct address items[MAX_ADDRESSES];
    uint32_t count;
};

struct address_list_text {
    char text[MAX_ADDRESSES * sizeof(struct address_text)];
};

/* One address, or several with commas between them. Repeats are dropped. */
bool address_list_parse(const char *text, struct address_list *list, struct error *error);
struct address_list_text address_list_text(const struct address_list *list);

bool address_equal(const struct address *a, const struct address *b);
bool address_list_holds(const struct address_list *list, const struct address *address);

/* Does nothing if it is there already. False if the list is full. */
bool address_list_add(struct address_list *list, const struct address *address);

/*
 * `folder` keeps, for each first address that was stated, the other heads that were learnt by way
 * of it. That is only a help, so a failure to read or write is passed over.
 */
void address_list_recall(const char *folder, const struct address *first,
                         struct address_list *learnt);
void address_list_remember(const char *folder, const struct address *first,
                           const struct address_list *learnt);
