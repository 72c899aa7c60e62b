#include "common/chain.h"

#include "common/memory.h"

struct keyed_link {
    int64_t key;
    struct chain_link *link;
};

static int compare_keys(const void *a, const void *b)
{
    return COMPARE(((const struct keyed_link *)a)->key, ((const struct keyed_link *)b)->key);
}

void chain_sort(struct chain *chain, int64_t (*key)(struct chain_link *link))
{
    VECTOR(struct keyed_link) links = {0};
    for (struct chain_link *link = chain->first; link; link = link->next)
        VECTOR_PUSH(links, (struct keyed_link){key(link), link});
    SORT(links, compare_keys);
    *chain = (struct chain){0};
    EACH (keyed, links)
        chain_insert(chain, chain->last, keyed->link);
    VECTOR_FREE(links);
}
