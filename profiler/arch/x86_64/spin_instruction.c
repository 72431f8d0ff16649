#include "profiler/stacks/spin/instruction.h"

#include <capstone/capstone.h>
#include <glib.h>

enum { RAX = 0, RCX = 2 };

const struct instruction_set instruction_set = {
    .result_register = RAX,
    .syscall_number_register = RAX,
    .syscall_link_register = RCX,
    .syscall_bytes = 2,
    .pause_bytes = 2,
    .alignment = 1,
    .carry_is_below = true,
    .has_red_zone = true,
};

struct decoder {
    csh handle;
    cs_insn *decoded; // NULL if capstone was built without x86
};

// By DWARF number.
static const x86_reg register_parts[][4] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
};

static const uint8_t operations[X86_INS_ENDING] = {
    [X86_INS_NOP] = OP_NOP,
    [X86_INS_ENDBR64] = OP_NOP,
    [X86_INS_LFENCE] = OP_NOP,
    [X86_INS_SFENCE] = OP_NOP,
    [X86_INS_MFENCE] = OP_NOP,
    [X86_INS_PREFETCHW] = OP_NOP,
    [X86_INS_PREFETCHT0] = OP_NOP,
    [X86_INS_CDQE] = OP_NOP,
    [X86_INS_PAUSE] = OP_PAUSE,
    [X86_INS_MOV] = OP_MOVE,
    [X86_INS_MOVABS] = OP_MOVE,
    [X86_INS_MOVZX] = OP_MOVE,
    [X86_INS_MOVSX] = OP_MOVE_SIGNED,
    [X86_INS_MOVSXD] = OP_MOVE_SIGNED,
    [X86_INS_LEA] = OP_ADDRESS,
    [X86_INS_ADD] = OP_ADD,
    [X86_INS_INC] = OP_ADD,
    [X86_INS_SUB] = OP_SUBTRACT,
    [X86_INS_DEC] = OP_SUBTRACT,
    [X86_INS_AND] = OP_AND,
    [X86_INS_OR] = OP_OR,
    [X86_INS_XOR] = OP_XOR,
    [X86_INS_SHL] = OP_SHIFT_LEFT,
    [X86_INS_SAL] = OP_SHIFT_LEFT,
    [X86_INS_SHR] = OP_SHIFT_RIGHT,
    [X86_INS_CMP] = OP_COMPARE,
    [X86_INS_TEST] = OP_TEST,
    [X86_INS_BT] = OP_BIT_TEST,
    [X86_INS_PUSH] = OP_PUSH,
    [X86_INS_POP] = OP_POP,
    [X86_INS_LEAVE] = OP_LEAVE,
    [X86_INS_JMP] = OP_JUMP,
    [X86_INS_CALL] = OP_CALL,
    [X86_INS_RET] = OP_RETURN,
    [X86_INS_SYSCALL] = OP_SYSCALL,
    [X86_INS_XCHG] = OP_SWAP,
    [X86_INS_CMPXCHG] = OP_COMPARE_SWAP,
    [X86_INS_XADD] = OP_FETCH_ADD,
    [X86_INS_BTS] = OP_BIT_SET,
};

struct decoder *decoder_new(void)
{
    struct decoder *decoder = g_new0(struct decoder, 1);
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->decoded = cs_malloc(decoder->handle);
    }
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder && decoder->decoded) {
        cs_free(decoder->decoded, 1);
        cs_close(&decoder->handle);
    }
    g_free(decoder);
}

static int8_t register_number(unsigned name)
{
    for (size_t number = 0; number < G_N_ELEMENTS(register_parts); number++)
        for (size_t part = 0; part < G_N_ELEMENTS(*register_parts); part++)
            if (register_parts[number][part] == name)
                return (int8_t)number;
    return NO_REGISTER;
}

static struct machine_operand operand_of(const cs_x86_op *operand, uint64_t next_address)
{
    struct machine_operand result = {.bytes = operand->size, NO_REGISTER, NO_REGISTER};
    if (operand->type == X86_OP_IMM) {
        result.kind = OPERAND_CONSTANT;
        result.constant = operand->imm;
    } else if (operand->type == X86_OP_REG) {
        result.kind = OPERAND_REGISTER;
        result.base = register_number(operand->reg);
    } else if (operand->type == X86_OP_MEM) {
        const x86_op_mem *memory = &operand->mem;
        result.kind = OPERAND_MEMORY;
        result.constant =
            (int64_t)((uint64_t)memory->disp + (memory->base == X86_REG_RIP ? next_address : 0));
        result.base = register_number(memory->base);
        result.index = register_number(memory->index);
        result.scale = (uint8_t)memory->scale;
        result.is_thread_local = memory->segment == X86_REG_FS || memory->segment == X86_REG_GS;
    }
    return result;
}

// Jcc, SETcc and CMOVcc have their condition in the low four bits of the opcode.
static void read_condition(const cs_insn *decoded, struct instruction *instruction)
{
    static const uint8_t conditions[] = {
        CONDITION_OTHER,    CONDITION_BELOW, CONDITION_EQUAL, CONDITION_BELOW_OR_EQUAL,
        CONDITION_NEGATIVE, CONDITION_OTHER, CONDITION_LESS,  CONDITION_LESS_OR_EQUAL};
    const uint8_t *opcode = decoded->detail->x86.opcode;
    unsigned code = opcode[0] == 0x0f ? 0x100 | opcode[1] : opcode[0];
    if (code >> 4 == 0x7 || code >> 4 == 0x18)
        instruction->operation = OP_BRANCH;
    else if (code >> 4 == 0x19)
        instruction->operation = OP_SET;
    else if (code >> 4 == 0x14)
        instruction->operation = OP_SELECT;
    instruction->condition = conditions[(code & 0xf) >> 1];
    instruction->negated = code & 1;
}

static uint32_t written_registers(const struct decoder *decoder)
{
    cs_regs read, written;
    uint8_t read_count, written_count;
    uint32_t bits = 0;
    if (cs_regs_access(decoder->handle, decoder->decoded, read, &read_count, written,
                       &written_count) != CS_ERR_OK)
        return UINT32_MAX;
    for (uint8_t i = 0; i < written_count; i++)
        if (register_number(written[i]) != NO_REGISTER)
            bits |= REGISTER_BIT(register_number(written[i]));
    return bits;
}

static bool ends_a_path(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    uint8_t repeat = decoded->detail->x86.prefix[0];
    return decoded->id == X86_INS_UD2 || decoded->id == X86_INS_HLT || repeat == X86_PREFIX_REP ||
           repeat == X86_PREFIX_REPNE || cs_insn_group(decoder->handle, decoded, CS_GRP_INT);
}

static void read_other(const struct decoder *decoder, struct instruction *instruction)
{
    const cs_insn *decoded = decoder->decoded;
    instruction->operation = ends_a_path(decoder) ? OP_STOP : OP_OTHER;
    if (decoded->id == X86_INS_DIV || decoded->id == X86_INS_IDIV ||
        decoded->id == X86_INS_MUL) { // their first operand is only read
        instruction->from = instruction->to;
        instruction->to = (struct machine_operand){0};
    }
    read_condition(decoded, instruction);
}

struct instruction decoder_read(struct decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address)
{
    struct instruction instruction = {.address = address};
    const cs_insn *decoded = decoder->decoded;
    if (!decoded || !cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded))
        return instruction;
    const cs_x86 *x86 = &decoded->detail->x86;
    instruction.bytes = (uint8_t)decoded->size;
    instruction.operation = decoded->id < X86_INS_ENDING ? operations[decoded->id] : OP_STOP;
    instruction.clobbers = written_registers(decoder);
    if (x86->op_count > 0)
        instruction.to = operand_of(&x86->operands[0], address);
    if (x86->op_count > 1)
        instruction.from = operand_of(&x86->operands[1], address);
    if (decoded->id == X86_INS_INC || decoded->id == X86_INS_DEC)
        instruction.from = (struct machine_operand){1, OPERAND_CONSTANT, instruction.to.bytes};
    if (instruction.operation == OP_STOP)
        read_other(decoder, &instruction);

    if (instruction.operation == OP_SWAP && instruction.from.kind == OPERAND_MEMORY) {
        struct machine_operand memory = instruction.from;
        instruction.from = instruction.to;
        instruction.to = memory;
    }
    instruction.is_atomic = instruction.to.kind == OPERAND_MEMORY &&
                            (x86->prefix[0] == X86_PREFIX_LOCK || instruction.operation == OP_SWAP);
    if (instruction.operation == OP_COMPARE_SWAP)
        instruction.left = instruction.found =
            (struct machine_operand){0, OPERAND_REGISTER, sizeof(uint64_t), RAX, NO_REGISTER};
    else if (instruction.operation == OP_SWAP || instruction.operation == OP_FETCH_ADD)
        instruction.found = instruction.from;
    instruction.restores = instruction.operation == OP_POP || instruction.operation == OP_RETURN ||
                           instruction.operation == OP_LEAVE;
    // It pushes the slot's number.
    instruction.binds_lazily =
        instruction.operation == OP_PUSH && instruction.to.kind == OPERAND_CONSTANT;
    return instruction;
}

unsigned conditions_of_flags(uint64_t flags)
{
    bool carry = flags & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool less = sign != (flags >> 11 & 1);
    return zero << CONDITION_EQUAL | carry << CONDITION_BELOW |
           (carry || zero) << CONDITION_BELOW_OR_EQUAL | less << CONDITION_LESS |
           (less || zero) << CONDITION_LESS_OR_EQUAL | sign << CONDITION_NEGATIVE;
}
