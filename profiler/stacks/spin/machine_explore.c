// Takes the machine along every path: see machine.h.
#include "profiler/stacks/spin/machine.h"

#include "profiler/stacks/spin/libc_locks.h"

#include <sys/syscall.h>

#define GUESSED_PASSES 2 // how often a path takes one way of a branch that cannot be told
#define KNOWN_PASSES 4   // and of one that can
#define FORK_LIMIT 48    // each has a machine on our stack
#define TABLE_DISTANCE 4 // instructions between a switch's check of its bounds and its jump

enum fate { FATE_ALIVE, FATE_ENDED, FATE_ALL_ENDED };

static enum fate follow(struct machine *machine, struct exploration *exploration, unsigned forks);

static struct turn *find_turn(struct machine *machine)
{
    struct conduct *conduct = &machine->conduct;
    uint64_t key = machine->pc + machine->calls;
    for (unsigned i = 0; i < conduct->turn_count; i++)
        if (conduct->turns[i].key == key)
            return &conduct->turns[i];
    if (conduct->turn_count == TURN_LIMIT)
        return NULL;
    conduct->turns[conduct->turn_count] = (struct turn){key};
    return &conduct->turns[conduct->turn_count++];
}

static void note_test(struct machine *machine)
{
    struct conduct *conduct = &machine->conduct;
    uint32_t sources = machine->flags.sources, shared = sources & machine->shared;
    conduct->tested |= sources;
    conduct->polls += shared != 0;
    if (machine->flags.is_simple && __builtin_popcount(sources) == 1)
        conduct->tested_simply |= sources;
    if (__builtin_popcount(shared) > 1)
        conduct->tested_together |= shared;
}

static bool go(struct machine *machine, const struct instruction *branch, bool taken,
               unsigned limit)
{
    if (++find_turn(machine)->passes[taken] > limit)
        return false;
    if (branch->condition == CONDITION_EQUAL && taken != branch->negated &&
        !machine->flags.is_simple)
        machine->conduct.found_equal |= machine->flags.sources;
    if (branch->keeps_flags)
        machine->flags = machine->kept_flags;
    machine->pc = taken ? (uint64_t)branch->to.constant : instruction_end(branch);
    return true;
}

// Whether `branch` checks the bounds of a switch. It knows one form: the address of a table, a load
// of an offset from that, an addition and a jump.
static bool checks_a_switch(struct disassembly *disassembly, const struct instruction *branch)
{
    if (branch->condition != CONDITION_BELOW_OR_EQUAL || !branch->negated)
        return false;
    bool has_table = false;
    const struct instruction *next = disassembly_at(disassembly, instruction_end(branch));
    for (int i = 0; i < TABLE_DISTANCE && !instruction_jumps(next); i++) {
        has_table |= next->operation == OP_ADDRESS && next->from.base == NO_REGISTER;
        next = disassembly_at(disassembly, instruction_end(next));
    }
    return has_table && next->operation == OP_JUMP && next->to.kind == OPERAND_REGISTER;
}

static enum fate do_branch(struct machine *machine, const struct instruction *branch,
                           struct exploration *exploration, unsigned forks)
{
    struct turn *turn = find_turn(machine);
    if (!turn)
        return FATE_ENDED;
    note_test(machine);
    struct conduct *conduct = &machine->conduct;
    uint16_t waits = (uint16_t)(conduct->pauses + conduct->yields + conduct->polls);
    bool again = turn->passes[0] || turn->passes[1];
    if (again && turn->waits == waits) {
        conduct->delays = true;
        if (turn->work != conduct->work) // an inner loop that computes
            return FATE_ENDED;
    }
    bool counts = again && turn->identity != machine->flags.identity &&
                  !(machine->flags.sources & machine->shared);
    turn->identity = machine->flags.identity;
    turn->waits = waits;
    turn->work = (uint16_t)conduct->work;

    bool holds;
    if (machine_decide(machine, branch, &holds)) {
        bool taken = counts && turn->passes[holds] ? !holds : holds;
        return go(machine, branch, taken, KNOWN_PASSES) ? FATE_ALIVE : FATE_ENDED;
    }
    machine->guessed |= !(machine->flags.sources & machine->shared);
    // As on the kind of a mutex. The first case is the plain one, and the default is an error.
    if (checks_a_switch(machine->disassembly, branch)) {
        machine->guessed = machine->seeks_first_case = true;
        return go(machine, branch, false, GUESSED_PASSES) ? FATE_ALIVE : FATE_ENDED;
    }
    // Loops branch backwards.
    bool first = (uint64_t)branch->to.constant <= branch->address;
    if (forks < FORK_LIMIT && turn->passes[first] < GUESSED_PASSES) {
        struct machine other = *machine;
        go(&other, branch, first, GUESSED_PASSES);
        if (follow(&other, exploration, forks + 1) == FATE_ALL_ENDED)
            return FATE_ALL_ENDED;
    }
    return go(machine, branch, !first, GUESSED_PASSES) ? FATE_ALIVE : FATE_ENDED;
}

static bool do_return(struct machine *machine, const struct instruction *instruction)
{
    struct value address = LINK_REGISTER < 0 ? machine_pop(machine, instruction)
                                             : machine_read(machine, instruction, &instruction->to);
    address.bits = arch_strip(address.bits);
    machine->pc = address.bits;
    machine->calls -= bits_mix(address.bits, 0);
    return address.known;
}

// A function that cannot or need not be followed returns with its scratch registers changed.
static bool skip_function(struct machine *machine, const struct instruction *instruction)
{
    const struct instruction back = {
        instruction->address,
        {0, OPERAND_REGISTER, sizeof(uint64_t), LINK_REGISTER, NO_REGISTER},
        .operation = OP_RETURN,
        .restores = true};
    bool returns = do_return(machine, &back);
    uint64_t kept = REGISTER_BIT(arch.sp);
    for (size_t i = 0; i < CALLEE_SAVED_COUNT; i++)
        kept |= REGISTER_BIT(arch.callee_saved[i]);
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        if (!(kept & REGISTER_BIT(i)))
            machine->registers[i] = value_unknown(machine->steps, (uint64_t)i);
    machine->flags = (struct flags){0};
    machine->conduct.work++;
    return returns;
}

static bool do_jump(struct machine *machine, const struct instruction *instruction)
{
    const struct machine_operand *to = &instruction->to;
    bool is_fixed =
        to->kind != OPERAND_REGISTER && to->base == NO_REGISTER && to->index == NO_REGISTER;
    uint64_t target = is_fixed ? disassembly_target(machine->disassembly, instruction)
                               : machine_resolve(machine, machine_read(machine, instruction, to));
    if (instruction->operation == OP_CALL) {
        struct value back = value_known(instruction_end(instruction));
        if (LINK_REGISTER < 0)
            machine_push(machine, back);
        else
            machine->registers[MAX(LINK_REGISTER, 0)] = back;
        machine->calls += bits_mix(instruction_end(instruction), 0);
    }
    machine->pc = target;
    if (instruction->operation == OP_CALL && machine->skips_calls) {
        machine->conduct.yields++;
        return skip_function(machine, instruction);
    }
    if (to->kind == OPERAND_CONSTANT)
        return true;
    // Reading the clock is a loop of its own, on a word that the kernel writes.
    if (target ? disassembly_is_vdso(machine->disassembly, target) : is_fixed)
        return skip_function(machine, instruction);
    return target != 0;
}

bool machine_yields(const struct machine *machine, const struct instruction *instruction)
{
    struct value number = machine->registers[instruction_set.syscall_number_register];
    return instruction->operation == OP_SYSCALL && number.known && number.bits == SYS_sched_yield;
}

static enum fate step(struct machine *machine, const struct instruction *instruction,
                      struct exploration *exploration, unsigned forks)
{
    switch (instruction->operation) {
    case OP_BRANCH:
        return do_branch(machine, instruction, exploration, forks);
    case OP_JUMP:
    case OP_CALL:
        return do_jump(machine, instruction) ? FATE_ALIVE : FATE_ENDED;
    case OP_RETURN:
        return do_return(machine, instruction) ? FATE_ALIVE : FATE_ENDED;
    case OP_SYSCALL: // it is for the client to end a path at one that it does not expect
        machine->conduct.yields += machine_yields(machine, instruction);
        machine->registers[instruction_set.result_register] = value_known(0);
        break;
    default:
        if (instruction_set.compares_kinds && libc_checks_kind(machine->disassembly, instruction))
            machine_write(machine, instruction, &instruction->to, value_known(0));
        if (!machine_compute(machine, instruction))
            return FATE_ENDED;
    }
    machine->pc = instruction_end(instruction);
    return FATE_ALIVE;
}

static enum fate follow(struct machine *machine, struct exploration *exploration, unsigned forks)
{
    enum fate fate = FATE_ALIVE;
    while (fate == FATE_ALIVE && exploration->steps_left > 0) {
        if (machine->steps >= exploration->path_steps) {
            exploration->was_cut = true;
            break;
        }
        const struct instruction *instruction = disassembly_at(machine->disassembly, machine->pc);
        enum visit visit = exploration->visit(machine, instruction, exploration->data);
        if (visit != VISIT_GO_ON)
            return visit == VISIT_END_ALL ? FATE_ALL_ENDED : FATE_ENDED;
        exploration->steps_left--;
        machine->steps++;
        fate = step(machine, instruction, exploration, forks);
    }
    return fate;
}

bool machine_explore(struct machine *machine, struct exploration *exploration)
{
    return follow(machine, exploration, 0) == FATE_ALL_ENDED;
}
