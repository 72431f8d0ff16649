#include "profiler/runtimes/probes/memory_calls.h"

#include "profiler/arch/aarch64/encoding.h"

#define SLOT_LOOK_BACK 16 // instructions, from the load of a slot to that of its page

enum { X8 = 8, FIRST_SAVED = 19, X29 = 29 };
enum { MOVN, MOVZ = 2, MOVK };

// The constants that a function has put in registers, and in its frame, as it does at -O0.
struct constants {
    uint64_t registers[ZERO_OR_SP + 1]; // the last stays 0
    uint64_t slots[ZERO_OR_SP + 1];     // the address that each was loaded from, if it is known
    uint64_t frame[64];                 // by a hash of the distance from its base
};

static bool moves_wide(uint32_t word)
{
    return (word & 0x1f800000) == 0x12800000;
}

static uint64_t slot_offset(uint32_t load)
{
    return a64_field(load, 10, 12) * sizeof(uint64_t);
}

// What an instruction that computes leaves in its register; 0 if that is not known.
static uint64_t result_of(const uint64_t *value, uint32_t word, uint64_t address)
{
    if (moves_wide(word)) {
        unsigned shift = 16 * a64_field(word, 21, 2), kind = a64_field(word, 29, 2);
        uint64_t part = (uint64_t)a64_field(word, 5, 16) << shift;
        return kind == MOVN ? ~part : kind == MOVK ? value[a64_rd(word)] | part : part;
    }
    if ((word & 0x7fe0fc00) == 0x2a000000) // orr of registers, which is also mov
        return value[a64_rn(word)] | value[a64_rm(word)];
    if ((word & 0x7f800000) == 0x32000000) // orr with a constant
        return value[a64_rn(word)] | (uint32_t)a64_bit_pattern(word);
    if ((word & 0xfffffc00) == 0x93407c00) // sxtw
        return value[a64_rn(word)];
    return a64_is_adrp(word) ? a64_address(word, address) : 0;
}

// Where a load or a store of one general register goes in the frame, or NULL.
static uint64_t *frame_place(struct constants *constants, uint32_t word)
{
    bool is_scaled = (word & 0x3f000000) == 0x39000000,
         is_unscaled = (word & 0x3f200c00) == 0x38000000;
    if ((!is_scaled && !is_unscaled) || (a64_rn(word) != ZERO_OR_SP && a64_rn(word) != X29))
        return NULL;
    uint64_t distance = is_scaled ? a64_field(word, 10, 12) << a64_field(word, 30, 2)
                                  : (uint64_t)a64_signed(word, 12, 9);
    return &constants->frame[distance / 4 % G_N_ELEMENTS(constants->frame)];
}

static void set(struct constants *constants, unsigned number, uint64_t value, uint64_t slot)
{
    if (number == ZERO_OR_SP)
        return;
    constants->registers[number] = value;
    constants->slots[number] = slot;
}

static void follow(struct constants *constants, uint32_t word, uint64_t address)
{
    const uint64_t *value = constants->registers;
    bool compares_if = (word & 0x1fe00000) == 0x1a400000; // ccmp has flags in place of a register
    if (a64_computes(word) && !compares_if)
        set(constants, a64_rd(word), result_of(value, word, address), 0);
    if (!a64_loads_or_stores(word) || a64_field(word, 26, 1))
        return;
    bool is_pair = (word & 0x38000000) == 0x28000000, loads = a64_field(word, 22, is_pair ? 1 : 2);
    uint64_t *place = frame_place(constants, word);
    if (loads)
        set(constants, a64_rd(word), place ? *place : 0,
            a64_loads_word(word) ? value[a64_rn(word)] + slot_offset(word) : 0);
    else if (place)
        *place = value[a64_rd(word)];
    if (loads && is_pair)
        set(constants, a64_field(word, 10, 5), 0, 0);
}

void memory_search_function(struct memory_search *search, uint64_t function, const uint8_t *code,
                            size_t size)
{
    struct constants constants = {0};
    uint64_t *value = constants.registers;
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        uint32_t word = a64_word(code + at);
        bool is_direct = a64_is_b(word) || a64_is_bl(word);
        if (word == SUPERVISOR_CALL) {
            memory_search_add(search, function, value[X8], value);
            value[0] = 0;
        } else if (is_direct || a64_is_br(word) || a64_is_blr(word)) {
            int number =
                memory_search_number(search, is_direct ? a64_branch_target(word, function + at)
                                                       : constants.slots[a64_rn(word)]);
            memory_search_add(search, function, number == ANY_CALL ? value[0] : (uint64_t)number,
                              value + (number == ANY_CALL));
            if (a64_is_bl(word) || a64_is_blr(word) || number)
                memset(value, 0, FIRST_SAVED * sizeof *value);
        } else {
            follow(&constants, word, function + at);
        }
    }
}

static bool may_be_call(const struct memory_search *search, const uint8_t *at, size_t bytes_before,
                        uint64_t address)
{
    uint32_t word = a64_word(at);
    if (a64_is_b(word) || a64_is_bl(word))
        return memory_search_number(search, a64_branch_target(word, address));
    size_t reach = word == SUPERVISOR_CALL ? LOOK_BACK_BYTES
                   : a64_loads_word(word)  ? SLOT_LOOK_BACK * INSTRUCTION_BYTES
                                           : 0;
    for (size_t back = INSTRUCTION_BYTES; back <= MIN(reach, bytes_before);
         back += INSTRUCTION_BYTES) {
        uint32_t earlier = a64_word(at - back);
        if (word == SUPERVISOR_CALL && moves_wide(earlier) &&
            memory_search_wants(a64_field(earlier, 5, 16)))
            return true;
        if (word != SUPERVISOR_CALL && a64_is_adrp(earlier) && a64_rd(earlier) == a64_rn(word))
            return memory_search_number(search,
                                        a64_address(earlier, address - back) + slot_offset(word));
    }
    return false;
}

size_t memory_search_next(const struct memory_search *search, const uint8_t *code, size_t from,
                          size_t end, uint64_t address)
{
    from += -(address + from) % INSTRUCTION_BYTES;
    while (from < end && !may_be_call(search, code + from, from, address + from))
        from += INSTRUCTION_BYTES;
    return from;
}
