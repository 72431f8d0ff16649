// The fields of A64 instructions: see the Arm Architecture Reference Manual, part C4.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INSTRUCTION_BYTES 4
#define ZERO_OR_SP 31 // as a register's number

#define BTI_C 0xd503245f
#define RETURN_BY_LINK 0xd65f03c0
#define SUPERVISOR_CALL 0xd4000001 // svc #0

static inline uint32_t a64_word(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

static inline uint32_t a64_field(uint32_t word, int lowest, int bits)
{
    return word >> lowest & ((1U << bits) - 1);
}

static inline int64_t a64_signed(uint32_t word, int lowest, int bits)
{
    return (int64_t)((uint64_t)word << (64 - lowest - bits)) >> (64 - bits);
}

// The register that is written, loaded, stored or tested; the first source or the base; the second.
static inline unsigned a64_rd(uint32_t word)
{
    return a64_field(word, 0, 5);
}

static inline unsigned a64_rn(uint32_t word)
{
    return a64_field(word, 5, 5);
}

static inline unsigned a64_rm(uint32_t word)
{
    return a64_field(word, 16, 5);
}

static inline bool a64_is_b(uint32_t word)
{
    return (word & 0xfc000000) == 0x14000000;
}

static inline bool a64_is_bl(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000;
}

// Of b or bl.
static inline uint64_t a64_branch_target(uint32_t word, uint64_t address)
{
    return address + INSTRUCTION_BYTES * a64_signed(word, 0, 26);
}

static inline bool a64_branches_on_flags(uint32_t word) // b.cond and bc.cond
{
    return (word & 0xff000000) == 0x54000000;
}

static inline bool a64_branches_on_zero(uint32_t word) // cbz and cbnz
{
    return (word & 0x7e000000) == 0x34000000;
}

static inline bool a64_branches_on_bit(uint32_t word) // tbz and tbnz
{
    return (word & 0x7e000000) == 0x36000000;
}

// These three include the forms that authenticate the pointer.
static inline bool a64_is_br(uint32_t word)
{
    return (word & 0xfefff000) == 0xd61f0000;
}

static inline bool a64_is_blr(uint32_t word)
{
    return (word & 0xfefff000) == 0xd63f0000;
}

static inline bool a64_is_ret(uint32_t word)
{
    return (word & 0xfffff000) == 0xd65f0000;
}

static inline bool a64_is_adr(uint32_t word)
{
    return (word & 0x9f000000) == 0x10000000;
}

static inline bool a64_is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

// What adr or adrp computes.
static inline uint64_t a64_address(uint32_t word, uint64_t address)
{
    int64_t distance = 4 * a64_signed(word, 5, 19) + a64_field(word, 29, 2);
    return a64_is_adr(word) ? address + distance : ((address >> 12) + distance) << 12;
}

// A logical instruction's constant: a run of ones, rotated within an element that is repeated.
static inline uint64_t a64_bit_pattern(uint32_t word)
{
    unsigned length = a64_field(word, 10, 6), turn = a64_field(word, 16, 6), size = 64;
    if (!a64_field(word, 22, 1))
        for (size = 32; size > 2 && length & size;)
            size /= 2;
    uint64_t pattern = 0;
    for (unsigned bit = 0; bit < (word >> 31 ? 64U : 32U); bit++)
        pattern |= (uint64_t)((bit + turn) % size <= length % size) << bit;
    return pattern;
}

// Arithmetic or logic on general registers.
static inline bool a64_computes(uint32_t word)
{
    return (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
}

static inline bool a64_loads_or_stores(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

// ldr xD, [xN, #offset]
static inline bool a64_loads_word(uint32_t word)
{
    return (word & 0xffc00000) == 0xf9400000;
}
