#include "profiler/runtimes/probes/instructions.h"

#include "profiler/arch/aarch64/encoding.h"

#define NOP 0xd503201f
#define AUTHENTICATES 0x800 // in a branch to a register

enum { X16 = 16, X17, X28 = 28 };

const struct trap instructions_breakpoint = {{0xa0, 0x00, 0x20, 0xd4}, 4}; // brk #5

static bool compares_and_jumps(uint32_t word) // cbgt and its kin
{
    return (word & 0x7e000000) == 0x74000000;
}

static bool loads_literal(uint32_t word)
{
    return (word & 0x3b000000) == 0x18000000;
}

// The kernel counts casp among them.
static bool is_exclusive(uint32_t word)
{
    return (word & 0x3f800000) == 0x08000000;
}

static bool is_exclusive_half(uint32_t word, bool loads)
{
    return is_exclusive(word) && (word & 0x80200000) != 0x00200000 &&
           a64_field(word, 22, 1) == loads;
}

// bti, and what signs or checks the link register.
static bool guards_flow(uint32_t word)
{
    return (word & 0xffffff3f) == 0xd503241f || (word & 0xffffff1f) == 0xd503231f;
}

// What the kernel does for itself at a probe: see arm_probe_decode_insn in its
// arch/arm64/kernel/probes/decode-insn.c. Other branches it refuses, or if it is too old to know
// them it steps them out of line, where they go astray.
static bool is_emulated(uint32_t word)
{
    bool by_register = a64_is_br(word) || a64_is_blr(word) || a64_is_ret(word);
    return a64_is_b(word) || a64_is_bl(word) ||
           (a64_branches_on_flags(word) && !a64_field(word, 4, 1)) || a64_branches_on_zero(word) ||
           a64_branches_on_bit(word) || (by_register && !(word & AUTHENTICATES)) ||
           a64_is_adr(word) || a64_is_adrp(word);
}

// What every kernel can step out of line. The three instructions of a copy or a fill (cpyp, setp)
// must stay together, and some kernels crash in emulating the load of a literal.
static bool is_steppable(uint32_t word)
{
    bool copies = (word & 0x3b200c00) == 0x19000400,
         is_floating = (word & 0x0e000000) == 0x0e000000;
    bool is_barrier = (word & 0xfffff09f) == 0xd503309f;
    bool reads_thread_pointer = (word & 0xffffffe0) == 0xd53bd040;
    if (a64_loads_or_stores(word))
        return !is_exclusive(word) && !loads_literal(word) && !copies;
    return a64_computes(word) || is_floating || word == NOP || guards_flow(word) || is_barrier ||
           reads_thread_pointer;
}

static bool is_comparison(uint32_t word)
{
    bool adds = (word & 0x3f800000) == 0x31000000 || (word & 0x3f000000) == 0x2b000000;
    bool ands = (word & 0x7f800000) == 0x72000000 || (word & 0x7f000000) == 0x6a000000;
    return (adds || ands) && a64_rd(word) == ZERO_OR_SP;
}

// Go's check of its stack bound computes in x16 and x17, which hold nothing at a function's entry.
// A return address is the same to us once it is signed.
static bool is_inert(uint32_t word)
{
    bool is_scratch = a64_rd(word) == X16 || a64_rd(word) == X17;
    return is_comparison(word) || guards_flow(word) ||
           (is_scratch && (a64_computes(word) || (a64_loads_word(word) && a64_rn(word) == X28)));
}

// Neither the stack pointer nor the link register may change. False where that is not plain.
static bool keeps_stack(uint32_t word)
{
    enum { LINK = 30 };
    bool is_pair = (word & 0x38000000) == 0x28000000;
    if (a64_loads_or_stores(word))
        return (loads_literal(word) || a64_rn(word) < LINK) && a64_rd(word) != LINK &&
               !(is_pair && a64_field(word, 10, 5) == LINK);
    return is_inert(word) || word == NOP || (a64_computes(word) && a64_rd(word) < LINK);
}

// By the link register, whether it is signed (retaa, retaasppc) or not.
static bool returns(uint32_t word)
{
    return word == RETURN_BY_LINK || (a64_is_ret(word) && word & AUTHENTICATES) ||
           (word & 0xffc0001f) == 0x5500001f;
}

// A jump table's entry is added to an address, in the register that is jumped to.
static bool ends_switch(uint32_t word, uint32_t previous)
{
    return (previous & 0xff000000) == 0x8b000000 && a64_rd(previous) == a64_rn(word);
}

// A jump's condition is its own encoding.
static struct step classify(uint32_t word, uint32_t previous, uint64_t address)
{
    struct step step = {.address = address,
                        .unprobeable = !is_emulated(word) && !is_steppable(word),
                        .is_cheap = is_emulated(word),
                        .keeps_stack = keeps_stack(word),
                        .is_inert = is_inert(word)};
    int distance_bits = a64_branches_on_flags(word) || a64_branches_on_zero(word) ? 19
                        : a64_branches_on_bit(word)                               ? 14
                        : compares_and_jumps(word)                                ? 9
                                                                                  : 0;
    if (distance_bits) {
        step.flow = FLOW_JUMP;
        step.target = address + INSTRUCTION_BYTES * a64_signed(word, 5, distance_bits);
        step.condition = word;
    } else if (a64_is_b(word) || a64_is_bl(word)) {
        step.flow = a64_is_b(word) ? FLOW_JUMP : FLOW_CALL;
        step.target = a64_branch_target(word, address);
    } else if (a64_is_blr(word)) {
        step.flow = FLOW_CALL;
    } else if (returns(word)) {
        step.flow = FLOW_RETURN;
    } else if (a64_is_br(word) || a64_is_ret(word)) {
        step.flow = ends_switch(word, previous) ? FLOW_SWITCH : FLOW_INDIRECT;
    } else if (word == NOP) {
        step.flow = FLOW_NOP;
    }
    return step;
}

static bool goes_on(const struct step *step)
{
    return step->flow == FLOW_JUMP ? step->condition != 0
                                   : step->flow != FLOW_RETURN && step->flow != FLOW_INDIRECT &&
                                         step->flow != FLOW_SWITCH;
}

// Constants may lie among the code, as they do after Go's functions.
static void mark_literals(const uint8_t *bytes, struct step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t word = a64_word(bytes + i * INSTRUCTION_BYTES);
        if (!loads_literal(word))
            continue;
        unsigned size = a64_field(word, 30, 2);
        size_t words = a64_field(word, 26, 1) ? 1U << size : size == 1 ? 2 : 1;
        for (size_t at = i + a64_signed(word, 5, 19); at < count && words > 0; at++, words--)
            steps[at] = (struct step){steps[at].address, .unprobeable = true};
    }
}

// A trap between a load-exclusive and its store makes the store fail, so the loop around them would
// never end. The kernel looks for that only in its own code. An instruction is between them if it
// can reach such a store without passing such a load.
static void mark_exclusive_sequences(const uint8_t *bytes, struct step *steps, size_t count)
{
    g_autofree bool *reaches = g_new0(bool, count + 1);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = count; i-- > 0;) {
            uint32_t word = a64_word(bytes + i * INSTRUCTION_BYTES);
            size_t target = (steps[i].target - steps[0].address) / INSTRUCTION_BYTES;
            if (reaches[i] || is_exclusive_half(word, true))
                continue;
            reaches[i] = is_exclusive_half(word, false) || (goes_on(&steps[i]) && reaches[i + 1]) ||
                         (steps[i].flow == FLOW_JUMP && target < count && reaches[target]);
            steps[i].unprobeable |= reaches[i];
            has_grown |= reaches[i];
        }
    }
}

bool decoder_decode(const uint8_t *bytes, size_t size, uint64_t address, GArray *steps)
{
    if (address % INSTRUCTION_BYTES)
        return false;
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t previous = at ? a64_word(bytes + at - INSTRUCTION_BYTES) : NOP;
        struct step step = classify(a64_word(bytes + at), previous, address + at);
        g_array_append_val(steps, step);
    }
    mark_literals(bytes, (struct step *)steps->data, steps->len);
    mark_exclusive_sequences(bytes, (struct step *)steps->data, steps->len);
    return size % INSTRUCTION_BYTES == 0;
}

// A function that takes the address of a part of itself that nothing runs into has a table there,
// unless that is the first case of a switch.
bool decoder_is_sound(const GArray *steps, const struct binary_symbol *function,
                      const uint8_t *bytes)
{
    const struct step *step = (const struct step *)steps->data;
    bool has_table = false, has_switch = false;
    for (size_t i = 0; i < steps->len; i++) {
        uint32_t word = a64_word(bytes + i * INSTRUCTION_BYTES);
        size_t taken = (a64_address(word, step[i].address) - function->address) / INSTRUCTION_BYTES;
        has_switch |= step[i].flow == FLOW_SWITCH;
        if (!a64_is_adr(word) || step[i].unprobeable || taken >= steps->len)
            continue;
        while (taken > 0 && step[taken - 1].flow == FLOW_NOP)
            taken--;
        has_table |= taken > 0 && !goes_on(&step[taken - 1]);
    }
    return !has_table || has_switch;
}

void decoder_find_branches(const uint8_t *bytes, size_t size, uint64_t address, enum flow flow,
                           const GArray *functions, GArray *ends)
{
    for (size_t at = -address % INSTRUCTION_BYTES; at + INSTRUCTION_BYTES <= size;
         at += INSTRUCTION_BYTES) {
        uint32_t word = a64_word(bytes + at);
        if ((flow == FLOW_CALL ? a64_is_bl(word) : a64_is_b(word)) &&
            functions_have_entry(functions, a64_branch_target(word, address + at)))
            g_array_append_vals(ends, &(uint64_t){address + at + INSTRUCTION_BYTES}, 1);
    }
}

// perf does not sample the flags.
const char *instructions_condition_fetch(unsigned condition)
{
    char fetch[8];
    if ((!a64_branches_on_zero(condition) && !a64_branches_on_bit(condition)) ||
        a64_rd(condition) == ZERO_OR_SP)
        return NULL;
    g_snprintf(fetch, sizeof fetch, "%%x%u", a64_rd(condition));
    return g_intern_string(fetch);
}

bool instructions_condition_holds(unsigned condition, uint64_t flags)
{
    unsigned is_wide = a64_field(condition, 31, 1);
    uint64_t tested = a64_branches_on_bit(condition)
                          ? UINT64_C(1) << (32 * is_wide + a64_field(condition, 19, 5))
                      : is_wide ? UINT64_MAX
                                : UINT32_MAX;
    return !condition || ((flags & tested) != 0) == a64_field(condition, 24, 1);
}
