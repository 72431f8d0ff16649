// Machine instructions, reduced to what it takes to follow a loop that waits. Registers have their
// DWARF numbers.
#pragma once

#include "profiler/arch/arch.h"

#define INSTRUCTION_BYTES_LIMIT 15
#define NO_REGISTER (-1)

enum operation {
    OP_STOP, // it cannot be decoded, traps, or is nothing that a waiting loop does
    OP_NOP,
    OP_PAUSE,
    OP_OTHER, // it changes `clobbers`, the flags and `to` in some way
    OP_MOVE,
    OP_MOVE_SIGNED,
    OP_ADDRESS, // `to` becomes the address of `from`
    OP_ADD,
    OP_SUBTRACT,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_COMPARE,  // OP_SUBTRACT, for the flags alone
    OP_TEST,     // OP_AND, likewise
    OP_BIT_TEST, // CONDITION_BELOW holds if the bit is set
    OP_SET,      // `to` becomes whether the condition holds
    OP_SELECT,   // OP_MOVE, if the condition holds
    OP_PUSH,
    OP_POP,
    OP_LEAVE,
    OP_JUMP, // these three go to `to`
    OP_BRANCH,
    OP_CALL,
    OP_RETURN,
    OP_SYSCALL,
    OP_SWAP,         // exchanges `to` and `from`
    OP_COMPARE_SWAP, // stores `from` if `to` equals the result register, which gets what was there
    OP_FETCH_ADD,    // adds `from`, which gets what was there
    OP_BIT_SET,      // sets a bit; CONDITION_BELOW holds if it was set
};

enum condition {
    CONDITION_OTHER,
    CONDITION_EQUAL,
    CONDITION_BELOW,
    CONDITION_BELOW_OR_EQUAL,
    CONDITION_LESS,
    CONDITION_LESS_OR_EQUAL,
    CONDITION_NEGATIVE,
};

enum operand_kind { OPERAND_NONE, OPERAND_CONSTANT, OPERAND_REGISTER, OPERAND_MEMORY };

struct machine_operand {
    int64_t constant; // or the displacement, which is absolute if it was relative to the pc
    uint8_t kind, bytes;
    int8_t base, index; // a register operand is `base`; NO_REGISTER for one that we do not follow
    uint8_t scale;
    bool is_thread_local;
};

struct instruction {
    uint64_t address;
    struct machine_operand to, from;
    uint32_t clobbers; // the REGISTER_BIT of each register that it writes
    uint8_t operation, bytes, condition;
    bool negated, is_atomic;
};

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->bytes;
}

// Whether it chooses the next instruction, or may.
static inline bool instruction_jumps(const struct instruction *instruction)
{
    return instruction->operation >= OP_JUMP && instruction->operation <= OP_SYSCALL;
}

// The register of a call's result, and of a system call's number.
extern const int result_register;
extern const int syscall_link_register;      // a system call leaves its return address there
extern const int syscall_bytes, pause_bytes; // the lengths of those instructions

struct decoder;

struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);

// Decodes the start of `code`. What is no instruction comes back as OP_STOP, of no bytes.
struct instruction decoder_read(struct decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address);

// The conditions that hold under the flags register, a bit for each.
unsigned conditions_of_flags(uint64_t flags);
