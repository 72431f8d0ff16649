#include "profiler/runtimes/exits.h"

#include "profiler/stacks/cfi.h"

#include <capstone/capstone.h>
#include <gelf.h>
#include <inttypes.h>

#define FUNCTION_LIMIT_BYTES (1 << 20)
#define FOLLOWED_LIMIT 16 // functions reached by tail calls
#define CALL_BYTES 5      // e8 and a 32-bit distance
#define CONDITIONAL 0x10  // in exit.condition, beside the four condition bits of the opcode

enum flow { FLOW_ON, FLOW_NOP, FLOW_CALL, FLOW_RETURN, FLOW_JUMP, FLOW_INDIRECT, FLOW_SWITCH };

struct step {
    uint64_t address, target;
    enum flow flow;
    unsigned condition;
    bool unprobeable;
};

// A function, or its cold part.
struct part {
    struct binary_symbol symbol;
    bool is_shared;
};

struct walk {
    struct binary *binary;
    const GArray *functions;
    bool follows_tails, escapes;
    GArray *parts, *exits;
    unsigned followed;
};

static unsigned jump_condition(const cs_x86 *x86)
{
    uint8_t opcode = x86->opcode[0] == 0x0f ? x86->opcode[1] - 0x10 : x86->opcode[0];
    return (opcode & 0xf0) == 0x70 ? CONDITIONAL | (opcode & 0x0f) : 0;
}

static struct step classify(csh decoder, const cs_insn *instruction, unsigned previous_id)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    // The kernel takes no uprobe on an instruction with one of these prefixes.
    static const uint8_t refused[] = {0xf0, 0x26, 0x2e, 0x36, 0x3e};
    struct step step = {.address = instruction->address};
    for (size_t i = 0; i < G_N_ELEMENTS(x86->prefix); i++)
        step.unprobeable |= memchr(refused, x86->prefix[i], sizeof refused) != NULL;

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
    return step;
}

static int compare_step(const void *address, const void *step)
{
    uint64_t a = *(const uint64_t *)address, b = ((const struct step *)step)->address;
    return (a > b) - (a < b);
}

static const struct step *find_step(const GArray *steps, uint64_t address)
{
    return bsearch(&address, steps->data, steps->len, sizeof(struct step), compare_step);
}

static bool contains(const struct binary_symbol *function, uint64_t address)
{
    return address - function->address < function->size;
}

// Data among the code would put us out of step. Then some jump is likely to land inside what we
// took for an instruction. Only a jump over a `lock` prefix does that by design.
static bool jumps_land_well(const GArray *steps, const struct binary_symbol *function)
{
    for (guint i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (step->flow != FLOW_JUMP || !contains(function, step->target) ||
            find_step(steps, step->target))
            continue;
        const struct step *prefixed = find_step(steps, step->target - 1);
        if (!prefixed || !prefixed->unprobeable)
            return false;
    }
    return true;
}

// Every instruction of the function (struct step), or NULL.
static GArray *decode(struct binary *binary, const struct binary_symbol *function)
{
    size_t size = function->size;
    if (size == 0 || size > FUNCTION_LIMIT_BYTES)
        return NULL;
    g_autofree uint8_t *bytes = g_malloc(size);
    csh decoder;
    if (binary_read(binary, function->address, bytes, size) != size ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return NULL;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(decoder);

    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    const uint8_t *code = bytes;
    uint64_t address = function->address;
    for (unsigned previous_id = 0; cs_disasm_iter(decoder, &code, &size, &address, instruction);) {
        struct step step = classify(decoder, instruction, previous_id);
        g_array_append_val(steps, step);
        previous_id = instruction->id;
    }
    cs_free(instruction, 1);
    cs_close(&decoder);
    return size == 0 && jumps_land_well(steps, function) ? g_steal_pointer(&steps) : NULL;
}

// Whether the function is known to have more than its return address on the stack at `address`, so
// that a jump there is no tail call.
static bool has_frame(struct binary *binary, uint64_t address)
{
    struct rule rule;
    return cfi_rule(binary_cfi(binary), address, &rule) &&
           (rule.kind == RULE_FP ||
            (rule.kind == RULE_SP && rule.cfa_offset > (int)sizeof(uint64_t)));
}

static bool is_entry(const GArray *functions, uint64_t address)
{
    for (guint i = 0; i < functions->len; i++)
        if (g_array_index(functions, struct binary_symbol, i).address == address)
            return true;
    return false;
}

static bool is_walked(const struct walk *walk, uint64_t address)
{
    for (guint i = 0; i < walk->parts->len; i++)
        if (contains(&g_array_index(walk->parts, struct part, i).symbol, address))
            return true;
    return false;
}

static void add_exit(struct walk *walk, const struct step *step, enum exit_kind kind)
{
    struct exit exit = {step->address, kind, step->condition};
    g_array_append_val(walk->exits, exit);
}

static void walk_jump(struct walk *walk, const struct part *from, const struct step *jump)
{
    if (walk->follows_tails && is_entry(walk->functions, jump->target)) {
        add_exit(walk, jump, EXIT_AGAIN);
        return;
    }
    if (is_walked(walk, jump->target))
        return;
    struct part to = {.is_shared = from->is_shared};
    bool is_known = binary_function_at(walk->binary, jump->target, &to.symbol);
    bool is_cold = is_known && (has_frame(walk->binary, jump->address) ||
                                (to.symbol.name && strstr(to.symbol.name, ".cold")));
    if (is_cold && walk->parts->len < walk->functions->len + 4 * FOLLOWED_LIMIT) {
        g_array_append_val(walk->parts, to);
    } else if (!walk->follows_tails) {
        add_exit(walk, jump, EXIT_OWN);
    } else if (is_known && walk->followed++ < FOLLOWED_LIMIT) {
        to.is_shared = true;
        g_array_append_val(walk->parts, to);
    } else {
        walk->escapes = true;
    }
}

static bool walk_part(struct walk *walk, struct part part, GError **error)
{
    g_autoptr(GArray) steps = decode(walk->binary, &part.symbol);
    if (!steps && !part.is_shared)
        return stall_fail(error, STALL_ERROR_UNSUPPORTED,
                          "its code at 0x%" PRIx64 " cannot be decoded, so its end cannot be found",
                          part.symbol.address);
    walk->escapes |= !steps;
    for (guint i = 0; steps && i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        if (step->flow == FLOW_RETURN) {
            add_exit(walk, step, part.is_shared ? EXIT_SHARED : EXIT_OWN);
        } else if (step->flow == FLOW_JUMP) {
            walk_jump(walk, &part, step);
        } else if (step->flow == FLOW_INDIRECT && !has_frame(walk->binary, step->address)) {
            walk->escapes = true;
            // With no call frame information it may be a switch, as in Go.
            if (!walk->follows_tails && cfi_entry_at(binary_cfi(walk->binary), step->address))
                add_exit(walk, step, EXIT_OWN);
        }
    }
    return true;
}

// A cold part that only a jump table leads to is found by its name.
static void add_cold_parts(struct walk *walk, const struct binary_symbol *function)
{
    g_autofree char *pattern = g_strconcat(function->name, ".cold*", NULL);
    g_autoptr(GArray) symbols = binary_find_symbols(walk->binary, pattern);
    for (guint i = 0; i < symbols->len; i++) {
        struct part cold = {g_array_index(symbols, struct binary_symbol, i)};
        if (cold.symbol.size && !is_walked(walk, cold.symbol.address))
            g_array_append_val(walk->parts, cold);
    }
}

static bool walk_functions(struct walk *walk, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct part));
    walk->parts = parts;
    for (guint i = 0; i < walk->functions->len; i++) {
        const struct binary_symbol *function =
            &g_array_index(walk->functions, struct binary_symbol, i);
        struct part part = {*function};
        if (function->size == 0)
            binary_function_at(walk->binary, function->address, &part.symbol);
        g_array_append_val(parts, part);
        add_cold_parts(walk, function);
    }
    guint first = walk->exits->len;
    for (guint i = 0; i < parts->len; i++)
        if (!walk_part(walk, g_array_index(parts, struct part, i), error))
            return false;
    for (guint i = first; i < walk->exits->len; i++)
        if (g_array_index(walk->exits, struct exit, i).kind != EXIT_AGAIN)
            return true;
    return walk->escapes || stall_fail(error, STALL_ERROR_UNSUPPORTED, "it never returns");
}

bool exits_landing(struct binary *binary, uint64_t return_address, struct exit *landing)
{
    struct binary_symbol caller;
    g_autoptr(GArray) steps =
        binary_function_at(binary, return_address - 1, &caller) ? decode(binary, &caller) : NULL;
    const struct step *step = steps ? find_step(steps, return_address) : NULL;
    if (!step || step == (const struct step *)steps->data || step[-1].flow != FLOW_CALL)
        return false;
    // Padding before a loop may have a prefix.
    const struct step *last = &g_array_index(steps, struct step, steps->len - 1);
    while (step->unprobeable && step->flow == FLOW_NOP && step < last)
        step++;
    *landing = (struct exit){step->address, EXIT_LANDING, 0, step->address - return_address};
    return !step->unprobeable;
}

// Bytes that look like a call may lie inside other instructions: exits_landing decides.
static void scan_for_calls(struct walk *walk, uint64_t start, uint64_t size)
{
    uint8_t chunk[1 << 16];
    for (uint64_t at = start; at - start < size; at += sizeof chunk - (CALL_BYTES - 1)) {
        size_t got = binary_read(walk->binary, at, chunk, sizeof chunk);
        if (got < CALL_BYTES)
            return;
        for (size_t i = 0; i + CALL_BYTES <= got; i++) {
            if (chunk[i] != 0xe8)
                continue;
            int32_t distance;
            memcpy(&distance, chunk + i + 1, sizeof distance);
            uint64_t return_address = at + i + CALL_BYTES;
            struct exit landing;
            if (is_entry(walk->functions, return_address + distance) &&
                exits_landing(walk->binary, return_address, &landing))
                g_array_append_val(walk->exits, landing);
        }
    }
}

bool exits_of_calls(struct binary *binary, const GArray *functions, GArray *exits, bool *escapes,
                    GError **error)
{
    struct walk walk = {binary, functions, .follows_tails = true, .exits = exits};
    if (!walk_functions(&walk, error))
        return false;
    *escapes = walk.escapes;
    GElf_Phdr segment;
    for (int i = 0; walk.escapes && gelf_getphdr(binary_elf(binary), i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            scan_for_calls(&walk, segment.p_vaddr, segment.p_filesz);
    return true;
}

bool exits_of_code(struct binary *binary, const GArray *functions, GArray *exits, GError **error)
{
    return walk_functions(&(struct walk){binary, functions, .exits = exits}, error);
}

void exits_at_calls(struct binary *binary, const GArray *functions, const GArray *callees,
                    GArray *exits)
{
    for (guint i = 0; i < functions->len; i++) {
        g_autoptr(GArray) steps =
            decode(binary, &g_array_index(functions, struct binary_symbol, i));
        for (guint j = 0; steps && j < steps->len; j++) {
            const struct step *step = &g_array_index(steps, struct step, j);
            if (step->flow == FLOW_CALL && is_entry(callees, step->target))
                g_array_append_vals(exits, &(struct exit){step->address}, 1);
        }
    }
}

bool exit_is_taken(const struct exit *exit, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    // In the order of the opcodes, whose lowest bit negates.
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return !exit->condition || holds[exit->condition >> 1 & 7] != (exit->condition & 1);
}
