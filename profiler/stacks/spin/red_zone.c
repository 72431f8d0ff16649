#include "profiler/stacks/spin/red_zone.h"

#define PATH_STEPS 200
#define STEP_LIMIT 1000

struct recovery {
    struct machine *machine;
    const GPtrArray *function;
};

// A variable that is set in several places, such as a counter, no longer has its first value.
static bool is_set_once(const struct recovery *recovery, uint64_t address)
{
    unsigned writes = 0;
    for (guint i = 0; i < recovery->function->len; i++) {
        const struct instruction *instruction = recovery->function->pdata[i];
        writes += instruction->to.kind == OPERAND_MEMORY && instruction->to.base == arch.fp &&
                  instruction->operation != OP_COMPARE && instruction->operation != OP_TEST &&
                  recovery->machine->stack_address + (uint64_t)instruction->to.constant == address;
    }
    return writes == 1;
}

static enum visit visit(struct machine *replay, G_GNUC_UNUSED const struct instruction *next,
                        void *data)
{
    const struct recovery *recovery = data;
    struct machine *machine = recovery->machine;
    if (replay->pc != machine->pc)
        return VISIT_GO_ON;
    for (unsigned i = 0; i < replay->slot_count; i++) {
        struct slot slot = replay->slots[i];
        slot.value.sources = 0;
        if (slot.address < machine->stack_address && slot.value.known &&
            is_set_once(recovery, slot.address))
            machine->slots[machine->slot_count++] = slot;
    }
    return VISIT_END_ALL;
}

bool red_zone_recover(struct machine *machine)
{
    struct value frame = machine->registers[arch.fp];
    if (!frame.known || frame.bits != machine->stack_address)
        return false;
    g_autoptr(GPtrArray) function = disassembly_function(machine->disassembly, machine->pc);
    if (function->len == 0)
        return false;
    uint64_t changed = 0;
    for (guint i = 0; i < function->len; i++)
        changed |= ((const struct instruction *)function->pdata[i])->clobbers;

    struct machine replay = *machine;
    replay.pc = ((const struct instruction *)function->pdata[0])->address;
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        if (changed & REGISTER_BIT(i))
            replay.registers[i] = value_unknown(0, (uint64_t)i);
    replay.registers[arch.sp] = value_known(frame.bits + sizeof(void *));
    machine_explore(&replay, &(struct exploration){visit, &(struct recovery){machine, function},
                                                   PATH_STEPS, STEP_LIMIT});
    return machine->slot_count > 0;
}
