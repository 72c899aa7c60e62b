/*
 * An intrusive ordered tree (a treap) whose nodes summarize their subtrees, so that a walk can pass
 * over what cannot match. Its form depends only on what it holds, not on the order of changes.
 */
#pragma once

#include <stdint.h>

struct tree_node {
    struct tree_node *left;
    struct tree_node *right;
    uint64_t priority;
};

struct tree_type {
    int (*compare)(const struct tree_node *a, const struct tree_node *b); /* zero only if a is b */
    void (*summarize)(struct tree_node *node); /* from the node itself and its children */
};

/* Both return the new root. `serial` is any number that tells this node from the others. */
struct tree_node *tree_insert(const struct tree_type *type, struct tree_node *root,
                              struct tree_node *node, int64_t serial);
struct tree_node *tree_remove(const struct tree_type *type, struct tree_node *root,
                              struct tree_node *node);
