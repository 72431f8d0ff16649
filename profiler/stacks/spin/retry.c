#include "profiler/stacks/spin/retry.h"

#include "profiler/stacks/spin/flow.h"
#include "profiler/stacks/spin/loop.h"

#define INSTRUCTION_LIMIT 120
#define OTHER_CALL_LIMIT 2 // to read a clock, or draw a random number

static enum flow_role role_of(const struct instruction *instruction, G_GNUC_UNUSED bool backwards,
                              const void *pc)
{
    return instruction_end(instruction) == *(const uint64_t *)pc ? FLOW_GOAL : FLOW_PASS;
}

static bool is_plain_store(const struct instruction *instruction)
{
    const struct machine_operand *to = &instruction->to;
    return instruction->operation == OP_MOVE && to->kind == OPERAND_MEMORY && to->base != arch.sp &&
           to->base != arch.fp;
}

// A worker that tries a queue's lock and rests when there is no work fails and retries too, but
// also comes round to the same call after it has had the lock, and has given it up on the way.
static bool only_retries(struct listing *listing, uint64_t pc)
{
    g_autoptr(GPtrArray) cycle = flow_between(listing, pc, role_of, &pc);
    unsigned atomics = 0, stores = 0, calls = 0;
    for (guint i = 0; i < cycle->len; i++) {
        const struct instruction *instruction = cycle->pdata[i];
        atomics += instruction->is_atomic;
        stores += is_plain_store(instruction);
        calls += instruction->operation == OP_CALL;
        if (is_plain_store(instruction) && instruction->from.kind == OPERAND_CONSTANT &&
            instruction->from.constant == 0)
            return false;
    }
    return atomics == 1 && stores <= 1 && calls <= OTHER_CALL_LIMIT &&
           cycle->len <= INSTRUCTION_LIMIT;
}

bool retry_surrounds(struct listing *listing, uint64_t pc)
{
    if (!only_retries(listing, pc))
        return false;
    struct machine start;
    struct loop loop;
    machine_start_blank(&start, listing, pc);
    start.skips_calls = true;
    return loop_find(&start, &loop) && loop.contested;
}
