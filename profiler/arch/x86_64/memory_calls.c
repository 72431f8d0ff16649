#include "profiler/runtimes/probes/memory_calls.h"

#include <capstone/capstone.h>

// A C call's arguments come first.
enum { DI, SI, DX, CX, R8, R9, R10, AX, R11, FIRST_SAVED, REGISTER_COUNT = FIRST_SAVED + 6 };
static const x86_reg registers[REGISTER_COUNT][2] = {
    {X86_REG_RDI, X86_REG_EDI},  {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDX, X86_REG_EDX},
    {X86_REG_RCX, X86_REG_ECX},  {X86_REG_R8, X86_REG_R8D},   {X86_REG_R9, X86_REG_R9D},
    {X86_REG_R10, X86_REG_R10D}, {X86_REG_RAX, X86_REG_EAX},  {X86_REG_R11, X86_REG_R11D},
    {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RBP, X86_REG_EBP},  {X86_REG_R12, X86_REG_R12D},
    {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D}, {X86_REG_R15, X86_REG_R15D},
};

static int register_index(x86_reg name)
{
    for (int i = 0; i < REGISTER_COUNT; i++)
        if (registers[i][0] == name || registers[i][1] == name)
            return i;
    return -1;
}

// The constants that a function has put in registers, and in its frame, as it does at -O0.
struct constants {
    uint64_t registers[REGISTER_COUNT];
    uint64_t frame[64]; // by a hash of the distance from the frame pointer
};

static uint64_t *place_of(struct constants *constants, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RBP && !operand->mem.index)
        return &constants->frame[(uint64_t)operand->mem.disp / 4 % G_N_ELEMENTS(constants->frame)];
    int index = operand->type == X86_OP_REG ? register_index(operand->reg) : -1;
    return index < 0 ? NULL : &constants->registers[index];
}

static void follow(struct constants *constants, const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
    uint64_t *place = x86->op_count && to->access & CS_AC_WRITE ? place_of(constants, to) : NULL;
    if (!place)
        return;
    const uint64_t *source = x86->op_count == 2 ? place_of(constants, from) : NULL;
    uint64_t value = source ? *source : from->type == X86_OP_IMM ? (uint64_t)from->imm : 0;
    if (instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVSXD)
        *place = value;
    else
        *place = instruction->id == X86_INS_OR ? *place | value : 0;
}

static uint64_t branch_target(const cs_insn *instruction)
{
    const cs_x86_op *target = &instruction->detail->x86.operands[0];
    if (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP)
        return instruction->address + instruction->size + target->mem.disp;
    return target->type == X86_OP_IMM ? (uint64_t)target->imm : 0;
}

void memory_search_function(struct memory_search *search, uint64_t function, const uint8_t *code,
                            size_t size)
{
    csh decoder;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    uint64_t address = function;
    struct constants constants = {0};
    uint64_t *value = constants.registers;
    cs_insn *instruction = cs_malloc(decoder);
    while (cs_disasm_iter(decoder, &code, &size, &address, instruction)) {
        if (instruction->id == X86_INS_SYSCALL) {
            memory_search_add(search, function, value[AX],
                              (uint64_t[]){value[DI], value[SI], value[DX], value[R10]});
            value[AX] = 0;
        } else if (instruction->id == X86_INS_CALL || instruction->id == X86_INS_JMP) {
            int number = memory_search_number(search, branch_target(instruction));
            memory_search_add(search, function, number == ANY_CALL ? value[DI] : (uint64_t)number,
                              value + (number == ANY_CALL));
            if (instruction->id == X86_INS_CALL || number)
                memset(value, 0, FIRST_SAVED * sizeof *value);
        } else {
            follow(&constants, instruction);
        }
    }
    cs_free(instruction, 1);
    cs_close(&decoder);
}

static bool follows_number(const uint8_t *at, size_t bytes_before)
{
    size_t size = MIN(bytes_before, LOOK_BACK_BYTES);
    for (const uint8_t *word = at - size; word + sizeof(uint32_t) <= at; word++) {
        uint32_t number;
        memcpy(&number, word, sizeof number);
        if (memory_search_wants(number))
            return true;
    }
    return false;
}

static bool may_be_call(const struct memory_search *search, const uint8_t *at, size_t bytes_before,
                        uint64_t address)
{
    size_t size = 0;
    if (at[0] == 0xe8 || at[0] == 0xe9) // call or jmp
        size = 5;
    else if (at[0] == 0xff && (at[1] == 0x15 || at[1] == 0x25)) // the same, through a slot
        size = 6;
    else
        return at[0] == 0x0f && at[1] == 0x05 && follows_number(at, bytes_before);
    int32_t distance;
    memcpy(&distance, at + size - sizeof distance, sizeof distance);
    return memory_search_number(search, address + size + distance);
}

size_t memory_search_next(const struct memory_search *search, const uint8_t *code, size_t from,
                          size_t end, uint64_t address)
{
    while (from < end && !may_be_call(search, code + from, from, address + from))
        from++;
    return from;
}
