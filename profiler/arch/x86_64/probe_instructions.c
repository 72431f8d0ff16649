#include "profiler/runtimes/probes/instructions.h"

#include <capstone/capstone.h>

#define LOCK_PREFIX 0xf0
#define BRANCH_BYTES 5   // an opcode and a 32-bit distance
#define CONDITIONAL 0x10 // in a condition, beside the four condition bits of the opcode

const struct trap instructions_breakpoint = {{0xcc}, 1};

static unsigned jump_condition(const cs_x86 *x86)
{
    uint8_t opcode = x86->opcode[0] == 0x0f ? x86->opcode[1] - 0x10 : x86->opcode[0];
    return (opcode & 0xf0) == 0x70 ? CONDITIONAL | (opcode & 0x0f) : 0;
}

// Go's check of its stack bound computes in r12, which holds nothing at a function's entry.
static bool is_inert(const cs_insn *instruction)
{
    const cs_x86_op *first = &instruction->detail->x86.operands[0];
    return instruction->id == X86_INS_CMP || instruction->id == X86_INS_TEST ||
           instruction->id == X86_INS_ENDBR64 ||
           (instruction->id == X86_INS_LEA && first->reg == X86_REG_R12);
}

static bool keeps_stack(csh decoder, const cs_insn *instruction)
{
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (cs_regs_access(decoder, instruction, read, &read_count, written, &written_count) !=
        CS_ERR_OK)
        return false;
    for (int i = 0; i < written_count; i++)
        if (written[i] == X86_REG_RSP || written[i] == X86_REG_ESP)
            return false;
    return true;
}

static bool is_trap(const cs_insn *instruction)
{
    return instruction->id == X86_INS_INT3 || instruction->id == X86_INS_INT ||
           instruction->id == X86_INS_HLT;
}

// The kernel takes no uprobe on an instruction with a lock prefix, or a segment prefix other than
// fs and gs. And older kernels go by the opcode byte alone, so that they take some VEX, EVEX and
// XOP instructions for jumps, and skip them. See is_prefix_bad and branch_setup_xol_ops in the
// kernel's arch/x86/kernel/uprobes.c.
static bool has_bad_prefix(const cs_insn *instruction)
{
    static const uint8_t harmless[] = {0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    static const uint8_t bad[] = {LOCK_PREFIX, 0x26, 0x2e, 0x36, 0x3e, 0xc4, 0xc5, 0x62, 0x8f};
    size_t at = 0;
    while (at + 1 < instruction->size && memchr(harmless, instruction->bytes[at], sizeof harmless))
        at++;
    return memchr(bad, instruction->bytes[at], sizeof bad);
}

// See branch_setup_xol_ops and push_setup_xol_ops, in the same file.
static bool is_emulated(const cs_insn *instruction, const struct step *step)
{
    const cs_x86_op *first = &instruction->detail->x86.operands[0];
    return !step->unprobeable &&
           (step->condition || (step->flow == FLOW_NOP && instruction->size == 1) ||
            (instruction->id == X86_INS_PUSH && first->type == X86_OP_REG));
}

static struct step classify(csh decoder, const cs_insn *instruction, unsigned previous_id)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    struct step step = {.address = instruction->address,
                        .unprobeable = has_bad_prefix(instruction) || is_trap(instruction)};

    bool is_direct = x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;
    if (is_direct)
        step.target = x86->operands[0].imm;
    if (instruction->id == X86_INS_RET) {
        step.flow = FLOW_RETURN;
    } else if (instruction->id == X86_INS_CALL) {
        step.flow = FLOW_CALL;
    } else if (instruction->id == X86_INS_NOP) {
        step.flow = FLOW_NOP;
    } else if (cs_insn_group(decoder, instruction, CS_GRP_JUMP) && is_direct) {
        step.flow = FLOW_JUMP;
        step.condition = jump_condition(x86);
    } else if (cs_insn_group(decoder, instruction, CS_GRP_JUMP)) {
        // A jump table's entry is added to the table's address, or the jump is marked `notrack`.
        bool adds = previous_id == X86_INS_ADD && x86->operands[0].type == X86_OP_REG;
        step.flow = adds || step.unprobeable ? FLOW_SWITCH : FLOW_INDIRECT;
    }
    step.keeps_stack = (step.flow == FLOW_ON || step.flow == FLOW_NOP) && !is_trap(instruction) &&
                       keeps_stack(decoder, instruction);
    step.is_inert = is_inert(instruction);
    step.is_cheap = is_emulated(instruction, &step);
    return step;
}

// Data among the code would put us out of step. Then some jump is likely to land inside what we
// took for an instruction. Only a jump over a `lock` prefix does that by design.
bool decoder_is_sound(const GArray *steps, const struct binary_symbol *function,
                      const uint8_t *bytes)
{
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (step->flow != FLOW_JUMP || !function_contains(function, step->target) ||
            instructions_at(steps, step->target))
            continue;
        uint64_t prefix = step->target - 1;
        if (!instructions_at(steps, prefix) || bytes[prefix - function->address] != LOCK_PREFIX)
            return false;
    }
    return true;
}

bool decoder_decode(const uint8_t *bytes, size_t size, uint64_t address, GArray *steps)
{
    csh decoder;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return false;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(decoder);
    for (unsigned previous_id = 0; cs_disasm_iter(decoder, &bytes, &size, &address, instruction);) {
        struct step step = classify(decoder, instruction, previous_id);
        g_array_append_val(steps, step);
        previous_id = instruction->id;
    }
    cs_free(instruction, 1);
    cs_close(&decoder);
    return size == 0;
}

// The size of the direct branch that `bytes` would be, or 0.
static size_t read_branch(const uint8_t *bytes, enum flow flow, int32_t *distance)
{
    enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb };
    if (flow == FLOW_JUMP && bytes[0] == SHORT_JUMP) {
        *distance = bytes[1] < 0x80 ? bytes[1] : bytes[1] - 0x100;
        return 2;
    }
    memcpy(distance, bytes + 1, sizeof *distance);
    return bytes[0] == (flow == FLOW_CALL ? CALL : JUMP) ? BRANCH_BYTES : 0;
}

void decoder_find_branches(const uint8_t *bytes, size_t size, uint64_t address, enum flow flow,
                           const GArray *functions, GArray *ends)
{
    for (size_t i = 0; i + BRANCH_BYTES <= size; i++) {
        int32_t distance;
        size_t length = read_branch(bytes + i, flow, &distance);
        uint64_t end = address + i + length;
        if (length && functions_have_entry(functions, end + distance))
            g_array_append_val(ends, end);
    }
}

const char *instructions_condition_fetch(unsigned condition G_GNUC_UNUSED)
{
    return "%flags";
}

bool instructions_condition_holds(unsigned condition, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    // In the order of the opcodes, whose lowest bit negates.
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return !condition || holds[condition >> 1 & 7] != (condition & 1);
}
