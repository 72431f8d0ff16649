// Makes up for what a sample lacks: see machine.h.
#include "profiler/stacks/spin/machine.h"

#define FLAGS_DISTANCE 3 // instructions from a comparison to the sample
#define HELPER_BYTES 64
#define HELPER_STEPS 24

static uint64_t register_bit(const struct machine_operand *operand)
{
    return operand->kind == OPERAND_REGISTER && operand->base != NO_REGISTER
               ? REGISTER_BIT(operand->base)
               : 0;
}

// Without them, a thread that has just got a lock would look like one that has not. The comparison
// before the sample is made again, if its registers are as they were.
static void recover_flags(struct machine *machine)
{
    uint64_t changed = 0, size = instruction_set.alignment;
    for (uint64_t back = 1; back <= FLAGS_DISTANCE; back++) {
        const struct instruction *before =
            disassembly_at(machine->disassembly, machine->pc - back * size);
        if (before->bytes != size || before->operation == OP_STOP || instruction_jumps(before))
            return;
        changed |= before->clobbers;
        if (before->keeps_flags)
            continue;
        if ((before->operation == OP_COMPARE || before->operation == OP_TEST) &&
            !(changed & (register_bit(&before->to) | register_bit(&before->from))))
            machine_compute(machine, before);
        return;
    }
}

struct exit {
    struct machine *machine;
    uint64_t pc;
};

static enum visit seek_exit(struct machine *inside, G_GNUC_UNUSED const struct instruction *next,
                            void *data)
{
    const struct exit *exit = data;
    if (inside->pc != exit->pc)
        return VISIT_GO_ON;
    struct value result = inside->registers[instruction_set.result_register];
    exit->machine->registers[instruction_set.result_register] =
        (struct value){result.bits, .known = result.known};
    exit->machine->pc = exit->pc;
    return VISIT_END_ALL;
}

// No path enters a helper, since its call stands for it. So none would come back to a sample there.
static void leave_helper(struct machine *machine)
{
    struct value link = machine->registers[MAX(LINK_REGISTER, 0)];
    uint64_t helper =
        link.known
            ? disassembly_at(machine->disassembly, link.bits - instruction_set.alignment)->helper
            : 0;
    if (!helper || machine->pc - helper >= HELPER_BYTES)
        return;
    struct machine inside = *machine;
    machine_explore(&inside, &(struct exploration){seek_exit, &(struct exit){machine, link.bits},
                                                   HELPER_STEPS, HELPER_STEPS});
}

void machine_settle(struct machine *machine)
{
    if (!machine->flags.known && instruction_set.alignment > 1)
        recover_flags(machine);
    if (instruction_set.inline_helper)
        leave_helper(machine);
}
