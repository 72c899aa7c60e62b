/* The treap: ordered by the type's comparison, and a heap by a hash of each node's serial. */
#include "coordinator/placement/tree.h"

#include "common/random.h"

#include <assert.h>
#include <stddef.h>

/* Divides `root` into what comes before `pivot` and what comes after. */
static void split(const struct tree_type *type, struct tree_node *root,
                  const struct tree_node *pivot, struct tree_node **before,
                  struct tree_node **after)
{
    if (!root) {
        *before = *after = NULL;
        return;
    }
    if (type->compare(root, pivot) < 0) {
        *before = root;
        split(type, root->right, pivot, &root->right, after);
    } else {
        *after = root;
        split(type, root->left, pivot, before, &root->left);
    }
    type->summarize(root);
}

static struct tree_node *join(const struct tree_type *type, struct tree_node *before,
                              struct tree_node *after)
{
    if (!before || !after)
        return before ? before : after;
    struct tree_node *root = before->priority > after->priority ? before : after;
    if (root == before)
        root->right = join(type, before->right, after);
    else
        root->left = join(type, before, after->left);
    type->summarize(root);
    return root;
}

static struct tree_node *insert(const struct tree_type *type, struct tree_node *root,
                                struct tree_node *node)
{
    if (!root || node->priority > root->priority) {
        split(type, root, node, &node->left, &node->right);
        root = node;
    } else if (type->compare(node, root) < 0) {
        root->left = insert(type, root->left, node);
    } else {
        root->right = insert(type, root->right, node);
    }
    type->summarize(root);
    return root;
}

struct tree_node *tree_insert(const struct tree_type *type, struct tree_node *root,
                              struct tree_node *node, int64_t serial)
{
    uint64_t seed = (uint64_t)serial;
    node->priority = random_next(&seed);
    return insert(type, root, node);
}

struct tree_node *tree_remove(const struct tree_type *type, struct tree_node *root,
                              struct tree_node *node)
{
    assert(root);
    if (root == node)
        return join(type, node->left, node->right);
    if (type->compare(node, root) < 0)
        root->left = tree_remove(type, root->left, node);
    else
        root->right = tree_remove(type, root->right, node);
    type->summarize(root);
    return root;
}
