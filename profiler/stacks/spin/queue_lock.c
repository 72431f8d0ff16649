#include "profiler/stacks/spin/queue_lock.h"

#include "profiler/stacks/spin/machine.h"

#define FIRST_PATH_STEPS 28
#define LAST_PATH_STEPS 252
#define STEP_LIMIT 2000
#define START_LIMIT 12          // instructions that may have joined a queue
#define CALL_DISTANCE_BYTES 256 // how far before the loop a call may be one

struct approach {
    uint64_t load_address;
    enum queue_kind kind;
};

static bool swaps_a_pointer(const struct instruction *instruction)
{
    return instruction->is_atomic && instruction->operation == OP_SWAP &&
           instruction->to.bytes == sizeof(void *);
}

static enum visit visit(struct machine *machine, const struct instruction *next, void *data)
{
    struct approach *approach = data;
    if (next->operation == OP_SYSCALL && !machine_yields(machine, next))
        return VISIT_END_PATH;
    // What comes back from the exchange is some other thread's node, or none.
    if (swaps_a_pointer(next) && next->from.base != NO_REGISTER)
        machine->registers[next->from.base] = value_known(0);
    if (next->operation != OP_BRANCH)
        return VISIT_GO_ON;

    uint32_t tickets = 0, swaps = 0, followed = 0;
    const struct access *load = NULL;
    for (unsigned i = 0; i < machine->access_count; i++) {
        const struct access *access = &machine->accesses[i];
        tickets |= (uint32_t)(access->effect == EFFECT_TICKET) << i;
        swaps |= (uint32_t)swaps_a_pointer(access->instruction) << i;
        followed |= access->effect != EFFECT_LOAD ? access->address.sources : 0;
        if (access->instruction->address == approach->load_address &&
            machine->flags.sources & UINT32_C(1) << i)
            load = access;
    }
    if (load && machine->flags.sources & tickets && !(load->address.sources & tickets) &&
        next->condition == CONDITION_EQUAL)
        approach->kind = QUEUE_TICKET;
    else if (load && (followed | load->address.sources) & swaps)
        approach->kind = QUEUE_NODE;
    return approach->kind ? VISIT_END_ALL : VISIT_GO_ON;
}

enum queue_kind queue_lock_at(struct disassembly *disassembly, uint64_t function_pc,
                              const struct instruction *load)
{
    g_autoptr(GPtrArray) function = disassembly_function(disassembly, function_pc);
    struct approach approach = {load->address};
    unsigned starts = 0;
    for (guint i = 0; i < function->len && starts < START_LIMIT && !approach.kind; i++) {
        // Unoptimised code has the atomic operation in a function of its own.
        const struct instruction *start = function->pdata[i];
        if (!swaps_a_pointer(start) && start->operation != OP_FETCH_ADD &&
            !(start->operation == OP_CALL && start->address < function_pc &&
              function_pc - start->address < CALL_DISTANCE_BYTES))
            continue;
        starts++;
        // Short paths first, so that the way through a free lock does not use up the steps.
        for (unsigned steps = FIRST_PATH_STEPS; steps <= LAST_PATH_STEPS && !approach.kind;
             steps *= 3) {
            struct machine machine;
            machine_start_blank(&machine, disassembly, start->address);
            machine_explore(&machine, &(struct exploration){visit, &approach, steps, STEP_LIMIT});
        }
    }
    return approach.kind;
}
