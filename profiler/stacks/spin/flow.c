#include "profiler/stacks/spin/flow.h"

#define WALK_LIMIT 1000

static size_t successors(struct disassembly *disassembly, const struct instruction *instruction,
                         uint64_t next[2])
{
    size_t count = 0;
    if (instruction->operation == OP_JUMP || instruction->operation == OP_BRANCH)
        next[count++] = disassembly_target(disassembly, instruction);
    if (instruction->operation != OP_JUMP && instruction->operation != OP_RETURN &&
        instruction->bytes)
        next[count++] = instruction_end(instruction);
    return count;
}

static bool leads_into(struct disassembly *disassembly, const struct instruction *instruction,
                       GHashTable *addresses)
{
    uint64_t next[2];
    for (size_t n = successors(disassembly, instruction, next); n-- > 0;)
        if (g_hash_table_contains(addresses, GSIZE_TO_POINTER(next[n])))
            return true;
    return false;
}

// Returns the instructions that can be reached from `pc`, and adds the goals' addresses to `goals`.
static GPtrArray *reach(struct disassembly *disassembly, uint64_t pc, flow_judge *role_of,
                        void *data, GHashTable *goals)
{
    GPtrArray *reached = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_hash_table_add(seen, GSIZE_TO_POINTER(pc));
    g_ptr_array_add(reached, (void *)disassembly_at(disassembly, pc));
    for (guint i = 0; i < reached->len && i < WALK_LIMIT; i++) {
        const struct instruction *instruction = reached->pdata[i];
        enum flow_role role = instruction->bytes ? role_of(instruction, false, data) : FLOW_BARRIER;
        if (role == FLOW_GOAL)
            g_hash_table_add(goals, GSIZE_TO_POINTER(instruction->address));
        uint64_t next[2];
        for (size_t n = role == FLOW_PASS ? successors(disassembly, instruction, next) : 0;
             n-- > 0;)
            if (g_hash_table_add(seen, GSIZE_TO_POINTER(next[n])))
                g_ptr_array_add(reached, (void *)disassembly_at(disassembly, next[n]));
    }
    return reached;
}

// Those of `reached` that lead to an address in `leading`, to which theirs are added.
static GPtrArray *gather(struct disassembly *disassembly, const GPtrArray *reached,
                         flow_judge *role_of, void *data, GHashTable *leading)
{
    GPtrArray *between = g_ptr_array_new();
    for (guint known = 0; known < g_hash_table_size(leading);) {
        known = g_hash_table_size(leading);
        for (guint i = reached->len; i-- > 0;) {
            const struct instruction *instruction = reached->pdata[i];
            if (leads_into(disassembly, instruction, leading) &&
                role_of(instruction, true, data) == FLOW_PASS &&
                g_hash_table_add(leading, GSIZE_TO_POINTER(instruction->address)))
                g_ptr_array_add(between, (void *)instruction);
        }
    }
    return between;
}

GPtrArray *flow_between(struct disassembly *disassembly, uint64_t pc, flow_judge *role_of,
                        void *data)
{
    g_autoptr(GHashTable) leading = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reached = reach(disassembly, pc, role_of, data, leading);
    return gather(disassembly, reached, role_of, data, leading);
}

GPtrArray *flow_around(struct disassembly *disassembly, uint64_t pc, flow_judge *role_of,
                       void *data)
{
    g_autoptr(GHashTable) leading = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) reached = reach(disassembly, pc, role_of, data, leading);
    g_hash_table_add(leading, GSIZE_TO_POINTER(pc));
    GPtrArray *cycle = gather(disassembly, reached, role_of, data, leading);
    if (cycle->len > 0)
        g_ptr_array_add(cycle, reached->pdata[0]);
    return cycle;
}

int64_t flow_constant_before(const GPtrArray *function, uint64_t pc, int number)
{
    for (guint i = function->len; i-- > 0;) {
        const struct instruction *instruction = function->pdata[i];
        if (instruction_end(instruction) >= pc || !(instruction->clobbers & REGISTER_BIT(number)))
            continue;
        const struct machine_operand *from = &instruction->from;
        if (instruction->operation == OP_XOR && from->base == number &&
            instruction_left(instruction)->base == number)
            return 0;
        if (instruction->operation != OP_MOVE || from->kind == OPERAND_MEMORY ||
            (from->kind == OPERAND_REGISTER && from->base == NO_REGISTER))
            return -1;
        if (from->kind == OPERAND_CONSTANT)
            return from->constant;
        number = (uint8_t)from->base;
    }
    return -1;
}
