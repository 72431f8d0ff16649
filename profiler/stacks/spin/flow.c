#include "profiler/stacks/spin/flow.h"

#define WALK_LIMIT 1000

static size_t successors(struct listing *listing, const struct instruction *instruction,
                         uint64_t next[2])
{
    size_t count = 0;
    if (instruction->operation == OP_JUMP || instruction->operation == OP_BRANCH)
        next[count++] = listing_target(listing, instruction);
    if (instruction->operation != OP_JUMP && instruction->operation != OP_RETURN &&
        instruction->bytes)
        next[count++] = instruction_end(instruction);
    return count;
}

static bool leads_into(struct listing *listing, const struct instruction *instruction,
                       GHashTable *addresses)
{
    uint64_t next[2];
    for (size_t n = successors(listing, instruction, next); n-- > 0;)
        if (g_hash_table_contains(addresses, GSIZE_TO_POINTER(next[n])))
            return true;
    return false;
}

GPtrArray *flow_between(struct listing *listing, uint64_t pc,
                        enum flow_role (*role_of)(const struct instruction *, bool backwards,
                                                  const void *data),
                        const void *data)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) leading = g_hash_table_new(NULL, NULL); // to a goal
    g_hash_table_add(seen, GSIZE_TO_POINTER(pc));
    g_ptr_array_add(reached, (void *)listing_at(listing, pc));
    for (guint i = 0; i < reached->len && i < WALK_LIMIT; i++) {
        const struct instruction *instruction = reached->pdata[i];
        enum flow_role role = instruction->bytes ? role_of(instruction, false, data) : FLOW_BARRIER;
        if (role == FLOW_GOAL)
            g_hash_table_add(leading, GSIZE_TO_POINTER(instruction->address));
        uint64_t next[2];
        for (size_t n = role == FLOW_PASS ? successors(listing, instruction, next) : 0; n-- > 0;)
            if (g_hash_table_add(seen, GSIZE_TO_POINTER(next[n])))
                g_ptr_array_add(reached, (void *)listing_at(listing, next[n]));
    }

    GPtrArray *between = g_ptr_array_new();
    for (guint known = 0; known < g_hash_table_size(leading);) {
        known = g_hash_table_size(leading);
        for (guint i = reached->len; i-- > 0;) {
            const struct instruction *instruction = reached->pdata[i];
            if (leads_into(listing, instruction, leading) &&
                role_of(instruction, true, data) == FLOW_PASS &&
                g_hash_table_add(leading, GSIZE_TO_POINTER(instruction->address)))
                g_ptr_array_add(between, (void *)instruction);
        }
    }
    return between;
}
