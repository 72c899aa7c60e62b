/* A node's labels, and the selectors that choose nodes by them. */
#pragma once

#include "common/list.h"
#include "common/text.h"

/* Every node has this label, with its name. */
#define NODE_LABEL "gangway/node"

struct label {
    const char *key;
    const char *value;
};
DECLARE_LIST(label);

/* KEY=in(A,B), or KEY=!in(A,B) when negated. A node without the key passes only the latter. */
struct selector {
    const char *key;
    struct text_list values;
    bool negated;
};
DECLARE_LIST(selector);

bool labels_check(const struct label_list *labels, struct error *error);

/* NULL if there is no such key. */
const char *labels_get(const struct label_list *labels, const char *key);

bool selectors_check(const struct selector_list *selectors, struct error *error);

/* True if the labels pass every selector. */
bool selectors_match(const struct selector_list *selectors, const struct label_list *labels);

/* Adds the selectors as a user writes them, joined by " and ". */
void selectors_describe(const struct selector_list *selectors, struct sentence *out);
