// The machine's registers and memory: see machine.h.
#include "profiler/stacks/spin/machine.h"

#define WORD 8
#define BELOW_STACK_BYTES 8192 // how far the calls on a path may take the stack pointer
#define FIELD_OFFSET_LIMIT (1 << 20)
#define POINTER_DEPTH 3 // that machine_resolve reads through

// Keep apart the stand-ins for different sorts of unknown.
enum { STAND_IN_REGISTER, STAND_IN_THREAD, STAND_IN_SHARED, STAND_IN_STACK };

void machine_start(struct machine *machine, struct disassembly *disassembly,
                   const struct capture *capture)
{
    const struct registers *registers = &capture->registers;
    *machine = (struct machine){disassembly, capture->stack, registers->value[arch.sp],
                                capture->stack ? capture->stack_bytes : 0,
                                .pc = registers->value[arch.pc]};
    for (int i = 0; i < MACHINE_REGISTERS; i++)
        machine->registers[i] = registers->known & REGISTER_BIT(i)
                                    ? value_known(registers->value[i])
                                    : value_unknown(STAND_IN_REGISTER, (uint64_t)i);
    machine->flags.known = registers->known & REGISTER_BIT(arch.flags);
    machine->flags.holding = (uint8_t)conditions_of_flags(registers->value[arch.flags]);
}

void machine_start_blank(struct machine *machine, struct disassembly *disassembly, uint64_t pc)
{
    const uint64_t top = UINT64_C(1) << 62; // no process has anything there
    struct capture capture = {.registers.known = REGISTER_BIT(arch.sp) | REGISTER_BIT(arch.fp)};
    capture.registers.value[arch.pc] = pc;
    capture.registers.value[arch.sp] = top;
    capture.registers.value[arch.fp] = top + BELOW_STACK_BYTES / 2;
    machine_start(machine, disassembly, &capture);
    machine->stack_bytes = BELOW_STACK_BYTES;
}

struct value machine_address(const struct machine *machine, const struct machine_operand *operand)
{
    struct value sum =
        operand->is_thread_local ? value_unknown(STAND_IN_THREAD, 0) : value_known(0);
    const int8_t numbers[] = {operand->base, operand->index};
    sum.bits += (uint64_t)operand->constant;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (numbers[i] == NO_REGISTER)
            continue;
        const struct value *part = &machine->registers[numbers[i]];
        sum.bits += part->bits * (i ? operand->scale : 1);
        sum.known &= part->known;
        sum.sources |= part->sources;
    }
    sum.change = operand->constant > 0 ? CHANGE_ADDED : CHANGE_OTHER;
    return sum;
}

bool machine_is_on_stack(const struct machine *machine, struct value address)
{
    return address.known && address.bits - machine->stack_address + BELOW_STACK_BYTES <
                                machine->stack_bytes + BELOW_STACK_BYTES;
}

// Its index, or access_count if it has none yet.
static unsigned find_access(const struct machine *machine, const struct instruction *instruction)
{
    unsigned i = 0;
    while (i < machine->access_count &&
           machine->accesses[i].key != instruction->address + machine->calls)
        i++;
    return i;
}

bool machine_has_passed(const struct machine *machine, const struct instruction *instruction)
{
    return find_access(machine, instruction) < machine->access_count;
}

// The access's bit; 0 if there is no room for it.
static uint32_t note_access(struct machine *machine, const struct instruction *instruction,
                            struct value address, enum effect effect, uint64_t loaded)
{
    uint64_t key = instruction->address + machine->calls;
    unsigned i = find_access(machine, instruction);
    if (i == ACCESS_LIMIT)
        return 0;
    struct access *access = &machine->accesses[i];
    if (i == machine->access_count) {
        machine->access_count++;
        *access = (struct access){key, instruction, address, loaded};
    }
    // A pointer that the sample has in a register is a stand-in once it has been loaded again.
    if (access->address.known && !address.known) {
        *access = (struct access){key, instruction, address, loaded, access->effect};
        machine->conduct.is_unsettled = true;
    }
    machine->moved |= access->address.bits != address.bits;
    access->effect = effect == EFFECT_LOAD ? access->effect : effect;
    machine->conduct.touched |= UINT32_C(1) << i;
    return UINT32_C(1) << i;
}

struct value machine_share(struct machine *machine, const struct instruction *instruction,
                           struct value address, enum effect effect)
{
    struct value value = value_unknown(address.bits, STAND_IN_SHARED);
    value.sources = note_access(machine, instruction, address, effect, value.bits);
    machine->shared |= value.sources;
    machine->moved |= !value.sources;
    return value;
}

static const struct slot *find_slot(const struct machine *machine, uint64_t address)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (machine->slots[i].address == address)
            return &machine->slots[i];
    return NULL;
}

bool machine_wrote(const struct machine *machine, uint64_t address)
{
    return find_slot(machine, address) != NULL;
}

// The thread's own stack seldom changes under it, but a queue's node may lie there.
static struct value read_stack(struct machine *machine, const struct instruction *instruction,
                               struct value address, unsigned bytes)
{
    const struct slot *slot = find_slot(machine, address.bits);
    if (slot) {
        struct value value = slot->value;
        value.known &= slot->bytes >= bytes;
        return value;
    }
    uint64_t offset = address.bits - machine->stack_address, bits = 0;
    struct value value = value_unknown(address.bits, STAND_IN_STACK);
    machine->read_below |= (int64_t)offset < 0;
    if (machine->stack && bytes <= WORD && offset < machine->stack_bytes &&
        offset + bytes <= machine->stack_bytes) {
        memcpy(&bits, machine->stack + offset, bytes);
        value = value_known(bits);
    }
    if (!instruction->restores)
        value.sources = note_access(machine, instruction, address, EFFECT_LOAD, value.bits);
    return value;
}

static void write_stack(struct machine *machine, uint64_t address, struct value value,
                        unsigned bytes)
{
    struct slot *slot = (struct slot *)find_slot(machine, address);
    if (!slot && machine->slot_count < SLOT_LIMIT)
        slot = &machine->slots[machine->slot_count++];
    if (slot)
        *slot = (struct slot){address, value, (uint8_t)bytes};
    else
        machine->moved = true;
}

static struct value read_memory(struct machine *machine, const struct instruction *instruction,
                                const struct machine_operand *operand)
{
    if (machine->seeks_first_case && operand->index != NO_REGISTER) {
        machine->registers[operand->index] = value_known(0);
        machine->seeks_first_case = false;
    }
    struct value address = machine_address(machine, operand);
    if (machine_is_on_stack(machine, address))
        return read_stack(machine, instruction, address, operand->bytes);
    uint64_t entry = 0; // of a jump table, as in an unoptimised switch on a memory order
    if (operand->index != NO_REGISTER && address.known && operand->bytes <= WORD &&
        disassembly_constant(machine->disassembly, instruction->address, address.bits, &entry,
                             operand->bytes))
        return value_known(entry);
    return machine_share(machine, instruction, address, EFFECT_LOAD);
}

struct value machine_read(struct machine *machine, const struct instruction *instruction,
                          const struct machine_operand *operand)
{
    struct value value = value_known((uint64_t)operand->constant);
    if (operand->kind == OPERAND_REGISTER) {
        value = operand->base == NO_REGISTER ? value_unknown(instruction->address, machine->steps)
                                             : machine->registers[operand->base];
    } else if (operand->kind == OPERAND_MEMORY) {
        value = read_memory(machine, instruction, operand);
    }
    if (value.known && operand->kind != OPERAND_CONSTANT)
        value.bits = bits_cut(value.bits, operand->bytes);
    return value;
}

void machine_write(struct machine *machine, const struct instruction *instruction,
                   const struct machine_operand *operand, struct value value)
{
    if (value.known)
        value.bits = bits_cut(value.bits, operand->bytes);
    if (operand->kind == OPERAND_REGISTER && operand->base != NO_REGISTER) {
        // A narrow write leaves the rest of the register, which code then seldom looks at.
        machine->registers[operand->base] = value;
    } else if (operand->kind == OPERAND_MEMORY) {
        struct value address = machine_address(machine, operand);
        if (machine_is_on_stack(machine, address))
            write_stack(machine, address.bits, value, operand->bytes);
        else
            machine_share(machine, instruction, address, EFFECT_STORE);
    }
}

void machine_push(struct machine *machine, struct value value)
{
    machine->registers[arch.sp].bits -= WORD;
    write_stack(machine, machine->registers[arch.sp].bits, value, WORD);
}

struct value machine_pop(struct machine *machine, const struct instruction *instruction)
{
    struct value top = machine->registers[arch.sp];
    machine->registers[arch.sp].bits += WORD;
    return machine_is_on_stack(machine, top) ? read_stack(machine, instruction, top, WORD)
                                             : value_unknown(top.bits, STAND_IN_STACK);
}

static uint64_t resolve(const struct machine *machine, struct value value, int depth_left)
{
    if (value.known)
        return value.bits;
    for (unsigned i = 0; depth_left > 0 && i < machine->access_count; i++) {
        const struct access *access = &machine->accesses[i];
        uint64_t offset = value.bits - access->loaded, address, pointer;
        if (value.sources & machine->shared & UINT32_C(1) << i && offset < FIELD_OFFSET_LIMIT &&
            (address = resolve(machine, access->address, depth_left - 1)) &&
            disassembly_peek(machine->disassembly, address, &pointer))
            return pointer + offset;
    }
    return 0;
}

uint64_t machine_resolve(const struct machine *machine, struct value value)
{
    return resolve(machine, value, POINTER_DEPTH);
}
