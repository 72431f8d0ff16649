// What each instruction does to the machine: see machine.h.
#include "profiler/stacks/spin/machine.h"

#define TEST_DISTANCE 12 // instructions from an atomic one to the branch on its result

static int64_t widen(uint64_t bits, unsigned bytes)
{
    unsigned spare = bytes - 1 < 8 ? 64 - 8 * bytes : 0;
    return (int64_t)(bits << spare) >> spare;
}

static uint64_t calculate(enum operation operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
    case OP_COMPARE:
        return a - b;
    case OP_AND:
    case OP_TEST:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_SHIFT_LEFT:
        return a << (b & 63);
    default:
        return a >> (b & 63);
    }
}

static struct value combine(enum operation operation, struct value a, struct value b,
                            unsigned bytes)
{
    // Sums of stand-ins stay sums, so that a field's address can be told from its structure's.
    bool is_sum = operation == OP_ADD || operation == OP_SUBTRACT, known = a.known && b.known;
    struct value result = {known || is_sum ? calculate(operation, a.bits, b.bits)
                                           : bits_mix(a.bits + operation, b.bits),
                           a.sources | b.sources, known};
    if (operation == OP_ADD && b.known && widen(b.bits, bytes) > 0)
        result.change = CHANGE_ADDED;
    if (operation == OP_OR)
        result.change = CHANGE_BITS_SET;
    return result;
}

static void set_flags(struct machine *machine, enum operation operation, struct value a,
                      struct value b, unsigned bytes)
{
    uint64_t left = bits_cut(a.bits, bytes), right = bits_cut(b.bits, bytes);
    int64_t result = widen(calculate(operation, left, right), bytes);
    bool subtracts = operation == OP_SUBTRACT || operation == OP_COMPARE;
    bool equal = result == 0;
    bool carries = operation == OP_ADD && bits_cut(left + right, bytes) < left;
    bool below = subtracts ? left < right : carries == instruction_set.carry_is_below;
    bool less = subtracts ? widen(left, bytes) < widen(right, bytes) : result < 0;
    machine->flags = (struct flags){
        .identity = bits_mix(a.bits, b.bits),
        .sources = a.sources | b.sources,
        .holding = equal << CONDITION_EQUAL | below << CONDITION_BELOW |
                   (below || equal) << CONDITION_BELOW_OR_EQUAL | less << CONDITION_LESS |
                   (less || equal) << CONDITION_LESS_OR_EQUAL | (result < 0) << CONDITION_NEGATIVE,
        .known = a.known && b.known,
    };
    // Whether a compare-and-swap succeeded is a test of its word alone.
    if (operation == OP_COMPARE && (a.change == CHANGE_FOUND || b.change == CHANGE_FOUND))
        machine->flags.sources = a.change == CHANGE_FOUND ? a.sources : b.sources;
}

bool machine_decide(const struct machine *machine, const struct instruction *instruction,
                    bool *holds)
{
    *holds = (machine->flags.holding >> instruction->condition & 1) != instruction->negated;
    return machine->flags.known && instruction->condition != CONDITION_OTHER;
}

static void do_arithmetic(struct machine *machine, const struct instruction *instruction,
                          enum operation operation)
{
    const struct machine_operand *to = &instruction->to, *from = &instruction->from;
    const struct machine_operand *left = instruction_left(instruction);
    struct value a = machine_read(machine, instruction, left);
    struct value b = machine_read(machine, instruction, from);
    bool with_itself = left->kind == OPERAND_REGISTER && from->kind == OPERAND_REGISTER &&
                       left->base == from->base && left->base != NO_REGISTER;
    bool clears = with_itself && (operation == OP_XOR || operation == OP_SUBTRACT);
    if (clears)
        a = b = value_known(0);
    set_flags(machine, operation, a, b, to->bytes);
    machine->flags.is_simple = with_itself || from->kind == OPERAND_CONSTANT;
    if (operation == OP_COMPARE || operation == OP_TEST)
        return;
    machine_write(machine, instruction, to, combine(operation, a, b, to->bytes));

    // Counting, and picking a loaded word apart, are not work.
    bool by_constant = from->kind == OPERAND_CONSTANT;
    bool shifts = operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT;
    bool picks = a.sources & machine->shared && operation != OP_ADD;
    machine->conduct.work += !clears && !picks && !(by_constant && !shifts);
}

static void do_compare_if(struct machine *machine, const struct instruction *instruction)
{
    const struct flags before = machine->flags;
    bool holds, known = machine_decide(machine, instruction, &holds);
    if (known && !holds) {
        machine->flags.holding = instruction->otherwise;
        return;
    }
    do_arithmetic(machine, instruction, OP_COMPARE);
    machine->flags.identity = bits_mix(before.identity, machine->flags.identity);
    machine->flags.sources |= before.sources;
    machine->flags.known &= known;
    machine->flags.is_simple &= before.is_simple;
}

static void do_bit_test(struct machine *machine, const struct instruction *instruction)
{
    unsigned bytes = instruction->to.bytes;
    struct value word = machine_read(machine, instruction, &instruction->to);
    struct value index = machine_read(machine, instruction, &instruction->from);
    index.bits &= 8 * bytes - 1;
    struct value bit =
        combine(OP_AND, combine(OP_SHIFT_RIGHT, word, index, bytes), value_known(1), bytes);
    set_flags(machine, OP_COMPARE, value_known(0), bit, bytes);
    machine->flags.is_simple = instruction->from.kind == OPERAND_CONSTANT;
    machine->conduct.work += !machine->flags.is_simple;
}

// The word is held, so it has `held` in it.
static struct value take(struct machine *machine, const struct instruction *instruction,
                         uint64_t held)
{
    struct value address = machine_address(machine, &instruction->to), old = value_known(held);
    old.sources = machine_share(machine, instruction, address, EFFECT_TAKE).sources;
    return old;
}

static void do_compare_swap(struct machine *machine, const struct instruction *instruction)
{
    unsigned bytes = instruction->to.bytes;
    struct value expected = machine_read(machine, instruction, &instruction->left), old;
    struct value wanted = machine_read(machine, instruction, &instruction->from);
    bool was_read = !expected.known && expected.sources & machine->shared;
    bool marks = wanted.known ? wanted.bits != 0 : !(wanted.sources & expected.sources);
    bool is_constant = expected.known && !expected.sources;
    // The sample may have caught a counter at zero. In a later round that would have been read.
    bool may_count = wanted.change == CHANGE_ADDED && !machine_has_passed(machine, instruction);
    if (is_constant && bits_cut(expected.bits, bytes) == 0 && marks && !may_count) {
        old = take(machine, instruction, 1);
    } else {
        enum effect effect = EFFECT_UPDATE;
        if (was_read && wanted.change == CHANGE_BITS_SET)
            effect = EFFECT_TAKE;
        else if (was_read && (wanted.known ? marks : wanted.change == CHANGE_ADDED))
            effect = EFFECT_RAISE;
        else if (is_constant && wanted.known && !marks)
            effect = EFFECT_CLAIM;
        old =
            machine_share(machine, instruction, machine_address(machine, &instruction->to), effect);
    }
    set_flags(machine, OP_COMPARE, expected, old, bytes);
    machine->flags.sources = old.sources;
    old.change = instruction->keeps_flags ? CHANGE_FOUND : CHANGE_OTHER;
    machine_write(machine, instruction, &instruction->found, old);
}

static void do_atomic(struct machine *machine, const struct instruction *instruction)
{
    const struct machine_operand *found = &instruction->found;
    struct value address = machine_address(machine, &instruction->to);
    struct value given = machine_read(machine, instruction, &instruction->from);
    bool is_zero = given.known && given.bits == 0;
    switch (instruction->operation) {
    case OP_SWAP:
        machine_write(machine, instruction, found,
                      is_zero ? machine_share(machine, instruction, address, EFFECT_CLAIM)
                              : take(machine, instruction, given.known ? given.bits : 1));
        break;
    case OP_COMPARE_SWAP:
        do_compare_swap(machine, instruction);
        break;
    case OP_FETCH_ADD:
        machine_write(machine, instruction, found,
                      machine_share(machine, instruction, address, EFFECT_TICKET));
        break;
    case OP_BIT_SET:
        set_flags(machine, OP_COMPARE, value_known(0), take(machine, instruction, 1), 1);
        break;
    case OP_SUBTRACT: // a lock that counts down from one
        set_flags(machine, OP_SUBTRACT, take(machine, instruction, 0), given,
                  instruction->to.bytes);
        break;
    default:
        if (found->kind != OPERAND_NONE)
            machine_write(machine, instruction, found,
                          instruction->operation == OP_OR && !is_zero
                              ? take(machine, instruction, given.known ? given.bits : UINT64_MAX)
                              : machine_share(machine, instruction, address, EFFECT_STORE));
        else if (!machine_is_on_stack(machine, address)) // there it is only a fence
            machine->flags = (struct flags){
                .sources = machine_share(machine, instruction, address, EFFECT_STORE).sources};
    }
}

static void do_choice(struct machine *machine, const struct instruction *instruction)
{
    bool holds, known = machine_decide(machine, instruction, &holds);
    struct value result =
        known ? value_known(holds) : value_unknown(machine->flags.identity, instruction->address);
    if (instruction->operation == OP_SELECT) {
        struct value kept = machine_read(machine, instruction, instruction_left(instruction));
        struct value other = machine_read(machine, instruction, &instruction->from);
        result.sources = kept.sources | other.sources;
        result = !known ? result : holds ? other : kept;
    }
    result.sources |= machine->flags.sources;
    machine_write(machine, instruction, &instruction->to, result);
}

static void do_other(struct machine *machine, const struct instruction *instruction)
{
    struct value result = value_unknown(instruction->address, machine->steps);
    result.sources = machine_read(machine, instruction, &instruction->from).sources;
    if (instruction->to.kind == OPERAND_REGISTER)
        result.sources |= machine_read(machine, instruction, instruction_left(instruction)).sources;
    for (uint64_t rest = instruction->clobbers; rest; rest &= rest - 1)
        machine->registers[__builtin_ctzll(rest)] = result;
    machine_write(machine, instruction, &instruction->to, result);
    machine->flags = (struct flags){result.bits, result.sources};
    machine->conduct.work++;
}

static void do_move(struct machine *machine, const struct instruction *instruction)
{
    const struct machine_operand *to = &instruction->to, *from = &instruction->from;
    struct value value = instruction->operation == OP_ADDRESS
                             ? machine_address(machine, from)
                             : machine_read(machine, instruction, from);
    if (instruction->operation == OP_MOVE_SIGNED && value.known)
        value.bits = (uint64_t)widen(value.bits, from->bytes);
    if (instruction->operation == OP_SWAP)
        machine_write(machine, instruction, from, machine_read(machine, instruction, to));
    machine_write(machine, instruction, to, value);
}

static bool carry_out(struct machine *machine, const struct instruction *instruction)
{
    if (instruction->is_atomic) {
        do_atomic(machine, instruction);
        return true;
    }
    switch (instruction->operation) {
    case OP_NOP:
        break;
    case OP_PAUSE:
        machine->conduct.pauses++;
        break;
    case OP_MOVE:
    case OP_MOVE_SIGNED:
    case OP_ADDRESS:
    case OP_SWAP:
        do_move(machine, instruction);
        break;
    case OP_ADD ... OP_TEST:
        do_arithmetic(machine, instruction, instruction->operation);
        break;
    case OP_COMPARE_IF:
        do_compare_if(machine, instruction);
        break;
    case OP_BIT_TEST:
        do_bit_test(machine, instruction);
        break;
    case OP_SET:
    case OP_SELECT:
        do_choice(machine, instruction);
        break;
    case OP_PUSH:
        machine_push(machine, machine_read(machine, instruction, &instruction->to));
        break;
    case OP_POP:
        machine_write(machine, instruction, &instruction->to, machine_pop(machine, instruction));
        break;
    case OP_LEAVE:
        machine->registers[arch.sp] = machine->registers[arch.fp];
        machine->registers[arch.fp] = machine_pop(machine, instruction);
        break;
    case OP_OTHER:
    case OP_COMPARE_SWAP:
    case OP_FETCH_ADD:
    case OP_BIT_SET:
        do_other(machine, instruction);
        break;
    default:
        return false;
    }
    return true;
}

bool machine_compute(struct machine *machine, const struct instruction *instruction)
{
    const struct flags before = machine->flags;
    bool is_followed = carry_out(machine, instruction);
    if (!is_followed || !instruction->keeps_flags)
        return is_followed;
    if (instruction->operation == OP_COMPARE || instruction->operation == OP_TEST)
        machine->kept_flags = before;
    else
        machine->flags = before;
    return true;
}

bool machine_tests_result(struct disassembly *disassembly, const struct instruction *instruction)
{
    struct machine machine;
    machine_start_blank(&machine, disassembly, instruction->address);
    const struct instruction *next = instruction;
    for (int i = 0; i < TEST_DISTANCE && machine_compute(&machine, next); i++)
        next = disassembly_at(disassembly, instruction_end(next));
    return next->operation == OP_BRANCH && machine.flags.sources & 1; // the first access
}
