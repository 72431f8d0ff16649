// A tree of structs that begin with the uint64_t start and end of some code, and do not overlap.
// Each is its own key, and is freed with g_free.
#pragma once

#include "profiler/stacks/by_address.h"

static inline int code_tree_compare(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return by_address_compare(a, b);
}

static inline GTree *code_tree_new(void)
{
    return g_tree_new_full(code_tree_compare, NULL, g_free, NULL);
}

// The last that overlaps [`start`, `end`), or NULL.
static inline void *code_tree_find(GTree *tree, uint64_t start, uint64_t end)
{
    GTreeNode *after = g_tree_lower_bound(tree, &end);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(tree);
    uint64_t *bounds = node ? g_tree_node_key(node) : NULL;
    return bounds && bounds[1] > start ? bounds : NULL;
}
