#include "profiler/stacks/spin/instruction.h"

#include "profiler/arch/aarch64/encoding.h"

#include <glib.h>

// The encodings are read here, since capstone 4 does not know the atomic instructions. Those on a
// pair of registers (casp, ldxp, stxp) are OP_STOP, so a lock that is built on them is not found.

#define WORD_BYTES 4 // and so the most parts that an instruction can have
#define WINDOW_WORDS (CODE_WINDOW_BYTES / WORD_BYTES)

// No operand names the pc, so its number serves for a value that one part hands to the next.
enum { X0 = 0, X8 = 8, X19 = 19, X30 = 30, SP = 31, ZERO = 31, SCRATCH = 32 };

#define BR_X17 0xd61f0220
#define PUSH_X16_X30 0xa9bf7bf0

// The instruction in hand, and the parts that it has been given so far.
struct decoder {
    uint32_t words[WINDOW_WORDS]; // it and those after it; 0, which is undefined, past the end
    uint64_t address;
    struct instruction parts[WORD_BYTES];
    unsigned count;
};

struct decoder *decoder_new(void)
{
    return g_new0(struct decoder, 1);
}

void decoder_free(struct decoder *decoder)
{
    g_free(decoder);
}

static uint64_t ones(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

// Of the registers of a data-processing instruction.
static unsigned width_of(uint32_t word)
{
    return word >> 31 ? 8 : 4;
}

static struct machine_operand constant(uint64_t value)
{
    return (struct machine_operand){(int64_t)value, OPERAND_CONSTANT, 8, NO_REGISTER, NO_REGISTER};
}

// Number 31 is the stack pointer in some places, and in the others reads as zero and keeps nothing.
static struct machine_operand or_sp(int number, unsigned bytes)
{
    return (struct machine_operand){0, OPERAND_REGISTER, (uint8_t)bytes, (int8_t)number,
                                    NO_REGISTER};
}

static struct machine_operand source(unsigned number, unsigned bytes)
{
    struct machine_operand operand = number == ZERO ? constant(0) : or_sp((int)number, bytes);
    operand.bytes = (uint8_t)bytes;
    return operand;
}

static struct machine_operand target(unsigned number, unsigned bytes)
{
    return or_sp(number == ZERO ? NO_REGISTER : (int)number, bytes);
}

static struct machine_operand memory(int base, int64_t offset, unsigned bytes)
{
    return (struct machine_operand){offset, OPERAND_MEMORY, (uint8_t)bytes, (int8_t)base,
                                    NO_REGISTER};
}

static int rn(uint32_t word)
{
    return (int)a64_rn(word);
}

static const struct machine_operand none = {.base = NO_REGISTER, .index = NO_REGISTER};

static struct instruction *add_part(struct decoder *decoder, enum operation operation,
                                    struct machine_operand to, struct machine_operand left,
                                    struct machine_operand from)
{
    g_assert(decoder->count < WORD_BYTES);
    struct instruction *part = &decoder->parts[decoder->count++];
    *part = (struct instruction){
        .to = to, .from = from, .left = left, .operation = operation, .keeps_flags = true};
    return part;
}

static struct instruction *add_move(struct decoder *decoder, struct machine_operand to,
                                    struct machine_operand from)
{
    return add_part(decoder, OP_MOVE, to, none, from);
}

static struct instruction *add_bare(struct decoder *decoder, enum operation operation)
{
    return add_part(decoder, operation, none, none, none);
}

static struct machine_operand add_scratch(struct decoder *decoder, enum operation operation,
                                          struct machine_operand left, struct machine_operand from)
{
    return add_part(decoder, operation, or_sp(SCRATCH, left.bytes), left, from)->to;
}

// Something that is not worked out, from two registers to a third.
static struct instruction *add_other(struct decoder *decoder, uint32_t word, bool reads_rm)
{
    unsigned bytes = width_of(word);
    return add_part(decoder, OP_OTHER, target(a64_rd(word), bytes), source(rn(word), bytes),
                    reads_rm ? source(a64_rm(word), bytes) : none);
}

static void set_condition(struct instruction *part, unsigned code)
{
    static const uint8_t conditions[] = {
        CONDITION_EQUAL,          CONDITION_BELOW, CONDITION_NEGATIVE,      CONDITION_OTHER,
        CONDITION_BELOW_OR_EQUAL, CONDITION_LESS,  CONDITION_LESS_OR_EQUAL, CONDITION_OTHER};
    part->condition = conditions[code >> 1];
    // Only eq and mi are the even one of their pair.
    bool is_even = part->condition == CONDITION_EQUAL || part->condition == CONDITION_NEGATIVE;
    part->negated = (code & 1) == is_even;
}

unsigned conditions_of_flags(uint64_t flags)
{
    bool sign = flags >> 31 & 1, zero = flags >> 30 & 1, below = !(flags >> 29 & 1);
    bool less = sign != (flags >> 28 & 1);
    return zero << CONDITION_EQUAL | below << CONDITION_BELOW |
           (below || zero) << CONDITION_BELOW_OR_EQUAL | less << CONDITION_LESS |
           (less || zero) << CONDITION_LESS_OR_EQUAL | sign << CONDITION_NEGATIVE;
}

// Arithmetic

// One that sets the flags and keeps no result is a comparison.
static void add_arithmetic(struct decoder *decoder, enum operation operation, bool sets_flags,
                           struct machine_operand to, struct machine_operand left,
                           struct machine_operand from)
{
    bool compares = sets_flags && to.base == NO_REGISTER;
    if (compares && operation == OP_ADD && from.kind == OPERAND_CONSTANT && from.constant) {
        operation = OP_SUBTRACT;
        from.constant = -from.constant;
    }
    struct instruction *part =
        compares && operation != OP_ADD
            ? add_part(decoder, operation == OP_AND ? OP_TEST : OP_COMPARE, left, none, from)
            : add_part(decoder, operation, to, left, from);
    part->keeps_flags = !sets_flags;
}

static void add_sum(struct decoder *decoder, uint32_t word, bool has_sp,
                    struct machine_operand from)
{
    unsigned bytes = width_of(word);
    bool sets_flags = a64_field(word, 29, 1);
    add_arithmetic(decoder, a64_field(word, 30, 1) ? OP_SUBTRACT : OP_ADD, sets_flags,
                   has_sp && !sets_flags ? or_sp((int)a64_rd(word), bytes)
                                         : target(a64_rd(word), bytes),
                   has_sp ? or_sp(rn(word), bytes) : source(rn(word), bytes), from);
}

static void add_logic(struct decoder *decoder, uint32_t word, bool has_sp,
                      struct machine_operand from)
{
    static const uint8_t operations[] = {OP_AND, OP_OR, OP_XOR, OP_AND};
    unsigned bytes = width_of(word), kind = a64_field(word, 29, 2);
    struct machine_operand to =
        has_sp && kind != 3 ? or_sp((int)a64_rd(word), bytes) : target(a64_rd(word), bytes);
    if (operations[kind] == OP_OR && rn(word) == ZERO)
        add_move(decoder, to, from);
    else
        add_arithmetic(decoder, operations[kind], kind == 3, to, source(rn(word), bytes), from);
}

static void read_wide_move(struct decoder *decoder, uint32_t word)
{
    struct machine_operand to = target(a64_rd(word), width_of(word));
    unsigned shift = 16 * a64_field(word, 21, 2), kind = a64_field(word, 29, 2);
    uint64_t value = (uint64_t)a64_field(word, 5, 16) << shift;
    if (kind == 3) { // movk
        add_part(decoder, OP_AND, to, none, constant(~(ones(16) << shift)));
        add_part(decoder, OP_XOR, to, none, constant(value));
    } else {
        add_move(decoder, to, constant(kind ? value : ~value));
    }
}

static void read_bit_field(struct decoder *decoder, uint32_t word)
{
    unsigned bytes = width_of(word), turn = a64_field(word, 16, 6), top = a64_field(word, 10, 6);
    unsigned kind = a64_field(word, 29, 2);
    struct machine_operand to = target(a64_rd(word), bytes), from = source(rn(word), bytes);
    if (kind != 1 && turn == 0 && (top == 7 || top == 15 || top == 31)) {
        add_part(decoder, kind ? OP_MOVE : OP_MOVE_SIGNED, to, none,
                 source(rn(word), (top + 1) / 8));
    } else if (kind != 2) { // signed, or inserted among the bits that are there
        add_part(decoder, OP_OTHER, to, kind ? to : from, from);
    } else if (top >= turn) {
        add_part(decoder, OP_SHIFT_RIGHT, to, from, constant(turn));
        add_part(decoder, OP_AND, to, none, constant(ones(top - turn + 1)));
    } else {
        add_part(decoder, OP_AND, to, from, constant(ones(top + 1)));
        add_part(decoder, OP_SHIFT_LEFT, to, none, constant(8 * bytes - turn));
    }
}

// adr and adrp. A PLT entry begins with one, and is a jump through its slot.
static void read_address(struct decoder *decoder, uint32_t word)
{
    const uint32_t *words = decoder->words;
    uint64_t slot = arch.plt_slot((const uint8_t *)words, sizeof decoder->words, decoder->address);
    if (slot && (words[3] == BR_X17 || words[4] == BR_X17))
        add_part(decoder, OP_JUMP, memory(NO_REGISTER, (int64_t)slot, 8), none, none);
    else
        add_move(decoder, target(a64_rd(word), 8), constant(a64_address(word, decoder->address)));
}

static void read_with_constant(struct decoder *decoder, uint32_t word)
{
    unsigned bytes = width_of(word);
    switch (a64_field(word, 23, 3)) {
    case 0:
    case 1:
        read_address(decoder, word);
        break;
    case 2:
        if (a64_field(word, 10, 12) == 0 && !a64_field(word, 29, 1))
            add_move(decoder, or_sp((int)a64_rd(word), bytes), or_sp(rn(word), bytes));
        else
            add_sum(decoder, word, true,
                    constant(a64_field(word, 10, 12) << 12 * a64_field(word, 22, 1)));
        break;
    case 4:
        add_logic(decoder, word, true, constant(a64_bit_pattern(word)));
        break;
    case 5:
        read_wide_move(decoder, word);
        break;
    case 6:
        read_bit_field(decoder, word);
        break;
    default:
        add_other(decoder, word, a64_field(word, 23, 3) == 7);
    }
}

static struct machine_operand add_shifted(struct decoder *decoder, uint32_t word)
{
    static const uint8_t shifts[] = {OP_SHIFT_LEFT, OP_SHIFT_RIGHT, OP_OTHER, OP_OTHER};
    struct machine_operand from = source(a64_rm(word), width_of(word));
    unsigned amount = a64_field(word, 10, 6);
    return amount ? add_scratch(decoder, shifts[a64_field(word, 22, 2)], from, constant(amount))
                  : from;
}

static struct machine_operand add_extended(struct decoder *decoder, uint32_t word)
{
    return add_part(decoder, a64_field(word, 15, 1) ? OP_MOVE_SIGNED : OP_MOVE, or_sp(SCRATCH, 8),
                    none, source(a64_rm(word), 1U << a64_field(word, 13, 2)))
        ->to;
}

static void read_select(struct decoder *decoder, uint32_t word)
{
    unsigned bytes = width_of(word), code = a64_field(word, 12, 4);
    bool inverts = a64_field(word, 30, 1), adds_one = a64_field(word, 10, 1);
    struct machine_operand to = target(a64_rd(word), bytes), other = source(a64_rm(word), bytes);
    if (adds_one && !inverts && rn(word) == ZERO && a64_rm(word) == ZERO) {
        set_condition(add_part(decoder, OP_SET, to, none, none), code ^ 1);
        return;
    }
    if (inverts)
        other = add_scratch(decoder, OP_XOR, other, constant(UINT64_MAX));
    if (adds_one)
        other = add_scratch(decoder, OP_ADD, other, constant(1));
    set_condition(add_part(decoder, OP_SELECT, to, other, source(rn(word), bytes)), code);
}

static void read_compare_if(struct decoder *decoder, uint32_t word)
{
    unsigned bytes = width_of(word);
    struct machine_operand from =
        a64_field(word, 11, 1) ? constant(a64_rm(word)) : source(a64_rm(word), bytes);
    if (!a64_field(word, 30, 1)) // ccmn
        from = from.kind == OPERAND_CONSTANT
                   ? constant(-(uint64_t)from.constant)
                   : add_scratch(decoder, OP_SUBTRACT, source(ZERO, bytes), from);
    struct instruction *part =
        add_part(decoder, OP_COMPARE_IF, source(rn(word), bytes), none, from);
    set_condition(part, a64_field(word, 12, 4));
    part->otherwise = (uint8_t)conditions_of_flags((uint64_t)a64_field(word, 0, 4) << 28);
    part->keeps_flags = false;
}

static void read_with_registers(struct decoder *decoder, uint32_t word)
{
    unsigned bytes = width_of(word);
    if ((word & 0x1f000000) == 0x0a000000) {
        struct machine_operand from = add_shifted(decoder, word);
        if (a64_field(word, 21, 1))
            from = add_scratch(decoder, OP_XOR, from, constant(UINT64_MAX));
        add_logic(decoder, word, false, from);
    } else if ((word & 0x1f200000) == 0x0b000000) {
        add_sum(decoder, word, false, add_shifted(decoder, word));
    } else if ((word & 0x1f200000) == 0x0b200000) {
        struct machine_operand from = add_extended(decoder, word);
        if (a64_field(word, 10, 3))
            from = add_scratch(decoder, OP_SHIFT_LEFT, from, constant(a64_field(word, 10, 3)));
        add_sum(decoder, word, true, from);
    } else if ((word & 0x3fe00800) == 0x1a800000) {
        read_select(decoder, word);
    } else if ((word & 0x3fe00410) == 0x3a400000) {
        read_compare_if(decoder, word);
    } else if ((word & 0x7fe0f800) == 0x1ac02000) { // lslv, lsrv
        struct machine_operand amount =
            add_scratch(decoder, OP_AND, source(a64_rm(word), bytes), constant(8 * bytes - 1));
        add_part(decoder, a64_field(word, 10, 1) ? OP_SHIFT_RIGHT : OP_SHIFT_LEFT,
                 target(a64_rd(word), bytes), source(rn(word), bytes), amount);
    } else {
        bool has_one_source = (word & 0x5fe00000) == 0x5ac00000;
        add_other(decoder, word, !has_one_source)->keeps_flags = !a64_field(word, 29, 1);
    }
}

// Floating-point and vector registers are not followed, but some results go elsewhere.
static void read_floating(struct decoder *decoder, uint32_t word)
{
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    unsigned kind = a64_field(word, 16, 3);
    bool to_integer = (converts && kind != 2 && kind != 3 && kind != 7) ||
                      (word & 0xbfe0ec00) == 0x0e002c00; // smov, umov
    bool compares = (word & 0x5f203c00) == 0x1e202000 || (word & 0x5f200c00) == 0x1e200400;
    add_part(decoder, OP_OTHER, to_integer ? target(a64_rd(word), 8) : none, constant(0), none)
        ->keeps_flags = !compares;
}

// Branches and hints

static struct machine_operand destination(const struct decoder *decoder, int64_t words)
{
    return constant(decoder->address + (uint64_t)words * WORD_BYTES);
}

static void read_branch_on_register(struct decoder *decoder, uint32_t word)
{
    bool on_bit = a64_branches_on_bit(word);
    unsigned bit = word >> 31 << 5 | a64_field(word, 19, 5);
    add_part(decoder, on_bit ? OP_TEST : OP_COMPARE, source(a64_rd(word), width_of(word)), none,
             constant(on_bit ? UINT64_C(1) << bit : 0));
    set_condition(add_part(decoder, OP_BRANCH,
                           destination(decoder, a64_signed(word, 5, on_bit ? 14 : 19)), none, none),
                  a64_field(word, 24, 1));
}

// br, blr and ret, and their forms that authenticate the pointer.
static void read_indirect(struct decoder *decoder, uint32_t word)
{
    static const uint8_t operations[8] = {OP_JUMP, OP_CALL, OP_RETURN};
    enum operation operation = operations[a64_field(word, 21, 3)];
    bool is_link = operation == OP_RETURN && a64_field(word, 11, 1);
    add_part(decoder, operation, target(is_link ? X30 : rn(word), 8), none, none);
}

static bool reads_system_register(uint32_t word)
{
    return (word & 0xfff00000) == 0xd5300000;
}

static void read_system(struct decoder *decoder, uint32_t word)
{
    // An isb also keeps the clock from being read early.
    bool pauses = word == 0xd503203f || word == 0xd503205f || // yield, wfe
                  (word == 0xd5033fdf && !reads_system_register(decoder->words[1])) ||
                  word == 0xd50330ff; // sb
    if (pauses) {
        add_bare(decoder, OP_PAUSE);
    } else if ((word & 0xffffe01f) == 0xd503201f) { // other hints, and barriers
        add_bare(decoder, OP_NOP);
    } else if ((word & 0xffffffe0) == 0xd53bd040) { // mrs, of tpidr_el0
        add_part(decoder, OP_ADDRESS, target(a64_rd(word), 8), none, memory(NO_REGISTER, 0, 8))
            ->from.is_thread_local = true;
    } else if (reads_system_register(word)) {
        add_part(decoder, OP_OTHER, target(a64_rd(word), 8), constant(0), none);
    } else {
        add_bare(decoder, word == SUPERVISOR_CALL ? OP_SYSCALL : OP_STOP);
    }
}

static void read_control(struct decoder *decoder, uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) {
        add_part(decoder, word >> 31 ? OP_CALL : OP_JUMP,
                 destination(decoder, a64_signed(word, 0, 26)), none, none);
    } else if (a64_branches_on_flags(word)) {
        struct instruction *branch =
            add_part(decoder, a64_field(word, 1, 3) == 7 ? OP_JUMP : OP_BRANCH,
                     destination(decoder, a64_signed(word, 5, 19)), none, none);
        set_condition(branch, a64_field(word, 0, 4));
        branch->keeps_flags = false;
    } else if (a64_branches_on_zero(word) || a64_branches_on_bit(word)) {
        read_branch_on_register(decoder, word);
    } else if ((word & 0xfe000000) == 0xd6000000) {
        read_indirect(decoder, word);
    } else {
        read_system(decoder, word);
    }
}

// Atomic operations

static struct machine_operand word_at_rn(uint32_t word)
{
    return memory(rn(word), 0, 1U << a64_field(word, 30, 2));
}

static struct instruction *add_atomic(struct decoder *decoder, enum operation operation,
                                      uint32_t word, unsigned found, struct machine_operand from)
{
    struct instruction *part = add_part(decoder, operation, word_at_rn(word), none, from);
    part->found = target(found, part->to.bytes);
    part->is_atomic = true;
    return part;
}

// Those of the Large System Extensions. False if it is none of them.
static bool read_atomic(struct decoder *decoder, uint32_t word)
{
    static const uint8_t operations[] = {OP_FETCH_ADD, OP_AND,   OP_XOR,   OP_OR,  OP_OTHER,
                                         OP_OTHER,     OP_OTHER, OP_OTHER, OP_SWAP};
    unsigned bytes = word_at_rn(word).bytes, kind = a64_field(word, 12, 4);
    if ((word & 0x3fa07c00) == 0x08a07c00)
        add_atomic(decoder, OP_COMPARE_SWAP, word, a64_rm(word), source(a64_rd(word), bytes))
            ->left = source(a64_rm(word), bytes);
    else if ((word & 0x3f200c00) == 0x38200000 && kind < G_N_ELEMENTS(operations))
        add_atomic(decoder, operations[kind], word, a64_rd(word), source(a64_rm(word), bytes));
    else
        return false;
    return true;
}

// What lies between a load-exclusive and its store.
struct exclusive {
    enum operation operation;        // OP_SWAP until something else is seen
    struct machine_operand expected; // of a compare-and-swap
    struct machine_operand given;    // if the register `made` is the one that is stored
    int made;
};

static void note_between(struct exclusive *exclusive, const struct instruction *part, int loaded)
{
    const struct machine_operand *left = instruction_left(part);
    bool on_loaded = left->base == loaded, is_first = exclusive->operation == OP_SWAP;
    struct machine_operand other = on_loaded ? part->from : *left;
    on_loaded |= part->from.base == loaded;
    if (part->operation == OP_COMPARE && on_loaded && is_first) {
        exclusive->operation = OP_COMPARE_SWAP;
        exclusive->expected = other;
    } else if (part->operation == OP_MOVE && part->to.base == SCRATCH && !on_loaded) {
        exclusive->expected = part->from; // the next part compares with it
    } else if (part->operation == OP_MOVE && part->from.kind == OPERAND_CONSTANT) {
        exclusive->made = (uint8_t)part->to.base;
        exclusive->given = part->from;
    } else if (part->operation >= OP_ADD && part->operation <= OP_OR && on_loaded && is_first) {
        exclusive->operation = part->operation <= OP_SUBTRACT ? OP_FETCH_ADD : part->operation;
        exclusive->made = (uint8_t)part->to.base;
        exclusive->given = other;
    } else if (part->operation != OP_BRANCH && part->operation != OP_NOP) {
        exclusive->operation = OP_OTHER;
    }
}

static void read_word(struct decoder *decoder);

// The load stands for the whole operation, and the store only says that it succeeded. A load whose
// store is not in sight is a plain one, such as arms a wfe.
static void read_load_exclusive(struct decoder *decoder, uint32_t word)
{
    struct exclusive exclusive = {OP_SWAP, none, none, NO_REGISTER};
    unsigned bytes = word_at_rn(word).bytes;
    size_t at = 1;
    while (at < WINDOW_WORDS && !a64_loads_or_stores(decoder->words[at])) {
        struct decoder next = {{decoder->words[at]}, at * WORD_BYTES};
        read_word(&next);
        const struct instruction *last = &next.parts[next.count - 1];
        if (last->operation == OP_STOP || (instruction_jumps(last) && last->operation != OP_BRANCH))
            break;
        struct machine_operand extended = exclusive.expected;
        for (unsigned i = 0; i < next.count; i++) {
            note_between(&exclusive, &next.parts[i], (int)a64_rd(word));
            extended = exclusive.expected.base == SCRATCH ? extended : exclusive.expected;
        }
        exclusive.expected = extended;
        // The store is on the way that is taken if the word is as expected.
        uint64_t taken = (uint64_t)last->to.constant / WORD_BYTES;
        bool leaps = last->operation == OP_BRANCH && last->condition == CONDITION_EQUAL &&
                     !last->negated && taken > at;
        at = leaps ? taken : at + 1;
    }
    uint32_t store = at < WINDOW_WORDS ? decoder->words[at] : 0;
    if ((store & 0x3fe00000) != 0x08000000 || rn(store) != rn(word)) {
        add_move(decoder, target(a64_rd(word), 8), word_at_rn(word));
        return;
    }
    bool is_made = exclusive.made == (int)a64_rd(store);
    bool replaces = exclusive.operation == OP_SWAP || exclusive.operation == OP_COMPARE_SWAP;
    bool is_understood = is_made || (replaces && a64_rd(store) != a64_rd(word));
    add_atomic(decoder, is_understood ? exclusive.operation : OP_OTHER, word, a64_rd(word),
               is_made ? exclusive.given : source(a64_rd(store), bytes))
        ->left = exclusive.expected;
}

// Compilers call these by default: each tests a flag, and then has one atomic instruction or a loop
// that does the same.
static void inline_helper(struct instruction *call, const uint8_t *code, size_t size)
{
    struct decoder helper = {0};
    memcpy(helper.words, code, MIN(size, sizeof helper.words));
    const uint32_t *words = helper.words + (helper.words[0] == BTI_C);
    if ((words[0] & 0x9f00001f) != 0x90000010 || // adrp x16
        (words[1] & 0xffc003ff) != 0x39400210 || // ldrb w16, [x16, #offset]
        words[2] != 0x34000070 ||                // cbz w16, past the ret
        words[4] != RETURN_BY_LINK || !read_atomic(&helper, words[3]))
        return;
    struct instruction atomic = helper.parts[0];
    atomic.address = call->address;
    atomic.bytes = call->bytes;
    atomic.clobbers = REGISTER_BIT(X0) | REGISTER_BIT(X30);
    atomic.helper = (uint64_t)call->to.constant;
    *call = atomic;
}

// Loads and stores

struct transfer {
    unsigned bytes;
    bool loads, is_signed, is_vector;
    unsigned register_bytes; // of a load's result
};

static void add_transfer(struct decoder *decoder, struct transfer transfer, unsigned number,
                         struct machine_operand place)
{
    struct machine_operand vector = or_sp(NO_REGISTER, transfer.bytes);
    if (!transfer.loads) {
        add_move(decoder, place, transfer.is_vector ? vector : source(number, transfer.bytes));
        return;
    }
    add_part(decoder, transfer.is_signed ? OP_MOVE_SIGNED : OP_MOVE,
             transfer.is_vector ? vector : target(number, transfer.register_bytes), none, place)
        ->restores =
        place.base == SP && transfer.bytes >= 8 && (number >= X19 || transfer.is_vector);
}

static void add_write_back(struct decoder *decoder, uint32_t word, int64_t offset)
{
    add_part(decoder, OP_ADD, or_sp(rn(word), 8), none, constant((uint64_t)offset));
}

static void read_pair(struct decoder *decoder, uint32_t word)
{
    unsigned size = a64_field(word, 30, 2), mode = a64_field(word, 23, 2);
    bool is_vector = a64_field(word, 26, 1);
    struct transfer transfer = {4U << (is_vector ? size : size / 2), a64_field(word, 22, 1),
                                !is_vector && size == 1, is_vector, 8};
    int64_t offset = a64_signed(word, 15, 7) * transfer.bytes, start = mode == 1 ? 0 : offset;
    const unsigned numbers[] = {a64_rd(word), a64_field(word, 10, 5)};
    // The base may be loaded too, and then that comes last.
    unsigned first = (int)numbers[0] == rn(word);
    for (unsigned i = 0; i < 2; i++) {
        unsigned half = i ^ first;
        add_transfer(decoder, transfer, numbers[half],
                     memory(rn(word), start + (int64_t)half * transfer.bytes, transfer.bytes));
    }
    if (mode & 1)
        add_write_back(decoder, word, offset);
    decoder->parts[0].binds_lazily = word == PUSH_X16_X30;
}

static void read_single(struct decoder *decoder, uint32_t word)
{
    unsigned size = a64_field(word, 30, 2), kind = a64_field(word, 22, 2);
    bool is_vector = a64_field(word, 26, 1);
    struct transfer transfer = {is_vector && kind >= 2 ? 16 : 1U << size,
                                is_vector ? kind & 1 : kind != 0, !is_vector && kind >= 2,
                                is_vector, kind == 3 ? 4 : 8};
    struct machine_operand place = memory(rn(word), 0, transfer.bytes);
    unsigned mode = a64_field(word, 10, 2);
    if (transfer.is_signed && size == 3) { // prfm, or a load that authenticates
        add_bare(decoder, a64_field(word, 24, 1) || mode % 2 == 0 ? OP_NOP : OP_STOP);
    } else if (a64_field(word, 24, 1)) {
        place.constant = (int64_t)a64_field(word, 10, 12) * transfer.bytes;
        add_transfer(decoder, transfer, a64_rd(word), place);
    } else if (!a64_field(word, 21, 1)) {
        int64_t offset = a64_signed(word, 12, 9);
        place.constant = mode == 1 ? 0 : offset;
        add_transfer(decoder, transfer, a64_rd(word), place);
        if (mode & 1)
            add_write_back(decoder, word, offset);
    } else if (mode == 2) {
        place.index = add_extended(decoder, word).base;
        place.scale = a64_field(word, 12, 1) ? (uint8_t)transfer.bytes : 1;
        add_transfer(decoder, transfer, a64_rd(word), place);
    } else {
        add_bare(decoder, OP_STOP);
    }
}

static void read_access(struct decoder *decoder, uint32_t word)
{
    struct machine_operand place = word_at_rn(word);
    if (read_atomic(decoder, word))
        return;
    if ((word & 0x3fe00000) == 0x08400000) {
        read_load_exclusive(decoder, word);
    } else if ((word & 0x3fe00000) == 0x08000000) { // a store-exclusive
        add_move(decoder, target(a64_rm(word), 4), constant(0));
    } else if ((word & 0x3fa00000) == 0x08800000 || (word & 0x3ffffc00) == 0x38bfc000) {
        bool loads = a64_field(word, 22, 1) || a64_field(word, 29, 1); // ldar and ldapr, not stlr
        add_transfer(decoder, (struct transfer){place.bytes, loads, .register_bytes = 8},
                     a64_rd(word), place);
    } else if ((word & 0x3fa00c00) == 0x19000000) { // ldapur, stlur
        place.constant = a64_signed(word, 12, 9);
        add_transfer(decoder,
                     (struct transfer){place.bytes, a64_field(word, 22, 1), .register_bytes = 8},
                     a64_rd(word), place);
    } else if ((word & 0xbf000000) == 0x18000000) { // of a literal
        unsigned bytes = a64_field(word, 30, 1) ? 8 : 4;
        add_move(
            decoder, target(a64_rd(word), 8),
            memory(NO_REGISTER, destination(decoder, a64_signed(word, 5, 19)).constant, bytes));
    } else if ((word & 0x3a000000) == 0x28000000) {
        read_pair(decoder, word);
    } else if ((word & 0x3a000000) == 0x38000000) {
        read_single(decoder, word);
    } else {
        add_bare(decoder, OP_STOP);
    }
}

// Gives it at least one part.
static void read_word(struct decoder *decoder)
{
    uint32_t word = decoder->words[0];
    if ((word & 0x1c000000) == 0x10000000)
        read_with_constant(decoder, word);
    else if ((word & 0x1c000000) == 0x14000000)
        read_control(decoder, word);
    else if (a64_loads_or_stores(word))
        read_access(decoder, word);
    else if ((word & 0x0e000000) == 0x0a000000)
        read_with_registers(decoder, word);
    else if ((word & 0x0e000000) == 0x0e000000)
        read_floating(decoder, word);
    else
        add_bare(decoder, OP_STOP);
}

static uint64_t written_registers(const struct instruction *part)
{
    if (part->operation == OP_CALL || part->operation == OP_SYSCALL)
        return REGISTER_BIT(part->operation == OP_CALL ? X30 : X0);
    bool only_reads = instruction_jumps(part) || part->operation == OP_COMPARE ||
                      part->operation == OP_TEST || part->operation == OP_COMPARE_IF;
    const struct machine_operand *written = part->is_atomic ? &part->found : &part->to;
    return !only_reads && written->kind == OPERAND_REGISTER && written->base != NO_REGISTER
               ? REGISTER_BIT(written->base)
               : 0;
}

struct instruction decoder_read(struct decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address)
{
    unsigned index = address % WORD_BYTES;
    *decoder = (struct decoder){.address = address - index};
    memcpy(decoder->words, code, MIN(size - size % WORD_BYTES, sizeof decoder->words));
    if (decoder->words[0])
        read_word(decoder);
    if (index >= decoder->count)
        return (struct instruction){.address = address};
    struct instruction part = decoder->parts[index];
    part.address = address;
    part.bytes = (uint8_t)(index + 1 < decoder->count ? 1 : WORD_BYTES - index);
    part.clobbers = written_registers(&part);
    return part;
}

const struct instruction_set instruction_set = {
    .result_register = X0,
    .syscall_number_register = X8,
    .syscall_link_register = NO_REGISTER,
    .syscall_bytes = WORD_BYTES,
    .pause_bytes = WORD_BYTES,
    .alignment = WORD_BYTES,
    .compares_kinds = true,
    // The kernel then steps over the write: see its arch/arm64/kernel/hw_breakpoint.c. That makes a
    // store-exclusive fail and be tried again, but each try uses up one of a watch's few hits.
    .watches_before = true,
    .inline_helper = inline_helper,
};
