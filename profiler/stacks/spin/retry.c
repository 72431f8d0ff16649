#include "profiler/stacks/spin/retry.h"

#include "profiler/stacks/spin/flow.h"
#include "profiler/stacks/spin/libc_locks.h"
#include "profiler/stacks/spin/loop.h"

#define INSTRUCTION_LIMIT 120
#define OTHER_CALL_LIMIT 2 // to read a clock, or draw a random number

// The code around a call that sleeps.
struct retry {
    struct disassembly *disassembly;
    uint64_t pc;                       // that it returns to
    bool by_name;                      // the attempt is sought among calls, not atomic instructions
    const struct instruction *attempt; // the first that follows the sleep
    bool has_several;                  // there is more than one such
    const GPtrArray *approach;         // the instructions from the sleep to the attempt
};

struct contents {
    unsigned instructions, atomics, calls;
    unsigned stores, clears; // plain ones, not to the stack; those of zero
};

static struct contents contents_of(const GPtrArray *code)
{
    struct contents contents = {code->len};
    for (guint i = 0; i < code->len; i++) {
        const struct instruction *instruction = code->pdata[i];
        const struct machine_operand *to = &instruction->to, *from = &instruction->from;
        bool stores = instruction->operation == OP_MOVE && to->kind == OPERAND_MEMORY &&
                      to->base != arch.sp && to->base != arch.fp;
        contents.atomics += instruction->is_atomic;
        contents.calls += instruction->operation == OP_CALL;
        contents.stores += stores;
        contents.clears += stores && from->kind == OPERAND_CONSTANT && from->constant == 0;
    }
    return contents;
}

static struct contents contents_between(struct retry *retry, uint64_t pc, flow_judge *role_of)
{
    g_autoptr(GPtrArray) code = flow_between(retry->disassembly, pc, role_of, retry);
    return contents_of(code);
}

static bool does_little(struct contents contents)
{
    return contents.clears == 0 && contents.stores <= 1 && contents.calls <= OTHER_CALL_LIMIT &&
           contents.instructions <= INSTRUCTION_LIMIT;
}

static bool is_the_sleep(const struct retry *retry, const struct instruction *instruction)
{
    return instruction_end(instruction) == retry->pc;
}

static enum flow_role seek_sleep(const struct instruction *instruction,
                                 G_GNUC_UNUSED bool backwards, void *retry)
{
    return is_the_sleep(retry, instruction) ? FLOW_GOAL : FLOW_PASS;
}

// In a lock's own function, no way round from the sleep to the sleep gives anything up.
static bool only_retries(struct retry *retry)
{
    struct contents cycle = contents_between(retry, retry->pc, seek_sleep);
    return cycle.atomics == 1 && does_little(cycle);
}

static enum flow_role seek_attempt(const struct instruction *instruction,
                                   G_GNUC_UNUSED bool backwards, void *data)
{
    struct retry *retry = data;
    if (is_the_sleep(retry, instruction))
        return FLOW_BARRIER;
    if (retry->by_name ? instruction->operation != OP_CALL : !instruction->is_atomic)
        return FLOW_PASS;
    if (retry->by_name && !libc_tries_a_lock(retry->disassembly, instruction))
        return FLOW_BARRIER;
    retry->has_several |= retry->attempt && retry->attempt != instruction;
    retry->attempt = instruction;
    return FLOW_GOAL;
}

static int64_t constant_in(const GPtrArray *function, uint64_t pc,
                           const struct machine_operand *operand)
{
    return operand->kind == OPERAND_CONSTANT ? operand->constant
                                             : flow_constant_before(function, pc, operand->base);
}

// A compiler may put a copy of the attempt before the loop. A release can look much the same.
static bool is_attempt(const struct retry *retry, const struct instruction *instruction)
{
    const struct machine_operand *a = &instruction->to, *b = &retry->attempt->to;
    if (instruction->operation != retry->attempt->operation || a->kind != b->kind ||
        a->constant != b->constant || a->base != b->base || a->index != b->index)
        return false;
    if (instruction == retry->attempt || retry->by_name)
        return true;
    if (!instruction->is_atomic || !machine_tests_result(retry->disassembly, instruction))
        return false;
    g_autoptr(GPtrArray) function = disassembly_function(retry->disassembly, instruction->address);
    uint64_t end = instruction_end(instruction);
    if (instruction->operation == OP_COMPARE_SWAP)
        return constant_in(function, end, &instruction->left) == 0;
    return instruction->operation == OP_SWAP && instruction->from.base != NO_REGISTER &&
           constant_in(function, end, &instruction->from) != 0;
}

static bool asks_again(const struct retry *retry, const struct instruction *instruction)
{
    return is_attempt(retry, instruction) ||
           g_ptr_array_find((GPtrArray *)retry->approach, instruction, NULL);
}

static enum flow_role seek_sleep_at_once(const struct instruction *instruction, bool backwards,
                                         void *retry)
{
    return asks_again(retry, instruction) ? FLOW_BARRIER
                                          : seek_sleep(instruction, backwards, retry);
}

static enum flow_role seek_next_turn(const struct instruction *instruction,
                                     G_GNUC_UNUSED bool backwards, void *retry)
{
    if (is_the_sleep(retry, instruction))
        return FLOW_BARRIER;
    return asks_again(retry, instruction) ? FLOW_GOAL : FLOW_PASS;
}

// Where the lock is inlined into a loop, the thread does come back to the sleep after it has had
// the lock, but only by asking for it again.
static bool sleeps_only_on_failure(struct disassembly *disassembly, uint64_t pc, bool by_name)
{
    struct retry retry = {disassembly, pc, by_name};
    g_autoptr(GPtrArray) approach = flow_between(disassembly, pc, seek_attempt, &retry);
    if (!retry.attempt || retry.has_several || !does_little(contents_of(approach)))
        return false;
    retry.approach = approach;
    uint64_t after = instruction_end(retry.attempt);
    struct contents back = contents_between(&retry, after, seek_sleep_at_once);
    if (back.instructions == 0 || !does_little(back) || back.atomics || back.stores || back.calls)
        return false;
    if (by_name)
        return true;
    // What is taken and never given up is a job, and no lock.
    struct contents turn = contents_between(&retry, after, seek_next_turn);
    return turn.atomics || turn.stores;
}

static bool contests_a_word(struct disassembly *disassembly, uint64_t pc)
{
    struct machine start;
    struct loop loop;
    machine_start_blank(&start, disassembly, pc);
    start.skips_calls = true;
    return loop_find(&start, &loop) && loop.contested;
}

bool retry_surrounds(struct disassembly *disassembly, uint64_t pc)
{
    if (only_retries(&(struct retry){disassembly, pc}) ||
        sleeps_only_on_failure(disassembly, pc, false))
        return contests_a_word(disassembly, pc);
    return sleeps_only_on_failure(disassembly, pc, true);
}
