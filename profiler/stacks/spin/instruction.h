// Machine instructions, reduced to what it takes to follow a loop that waits. Registers have their
// DWARF numbers.
//
// Where instructions are aligned, one that does several things is decoded as several parts. Those
// have the addresses of its bytes, and the last reaches to its end.
#pragma once

#include "profiler/arch/arch.h"

#define INSTRUCTION_BYTES_LIMIT 15
#define CODE_WINDOW_BYTES 48 // what a decoder is shown, since it may look ahead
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
    OP_COMPARE,    // OP_SUBTRACT, for the flags alone
    OP_TEST,       // OP_AND, likewise
    OP_BIT_TEST,   // CONDITION_BELOW holds if the bit is set
    OP_COMPARE_IF, // OP_COMPARE if the condition holds; else the flags become `otherwise`
    OP_SET,        // `to` becomes whether the condition holds
    OP_SELECT,     // OP_MOVE, if the condition holds
    OP_PUSH,
    OP_POP,
    OP_LEAVE,
    OP_JUMP, // these three go to `to`
    OP_BRANCH,
    OP_CALL,
    OP_RETURN, // to `to`, where there is a link register
    OP_SYSCALL,
    OP_SWAP,         // stores `from`
    OP_COMPARE_SWAP, // stores `from` if `to` equals `left`
    OP_FETCH_ADD,    // adds `from`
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
    struct machine_operand left;  // if there is one, it is read in place of `to`
    struct machine_operand found; // if there is one, it gets what was in `to`
    uint64_t clobbers;            // the REGISTER_BIT of each register that it writes
    uint8_t operation, bytes, condition;
    uint8_t otherwise; // a bit for each enum condition
    bool negated, is_atomic;
    // The flags stay as they were. A comparison that keeps them serves only the branch after it,
    // which keeps them too.
    bool keeps_flags;
    bool restores;     // it takes a saved register back from the stack
    bool binds_lazily; // it is where a PLT slot leads until that has been filled in
    uint64_t helper;   // where the function begins, if this stands for a call of an atomic helper
};

// What the first operand is read from.
static inline const struct machine_operand *instruction_left(const struct instruction *instruction)
{
    return instruction->left.kind == OPERAND_NONE ? &instruction->to : &instruction->left;
}

static inline uint64_t instruction_end(const struct instruction *instruction)
{
    return instruction->address + instruction->bytes;
}

// Whether it chooses the next instruction, or may.
static inline bool instruction_jumps(const struct instruction *instruction)
{
    return instruction->operation >= OP_JUMP && instruction->operation <= OP_SYSCALL;
}

struct instruction_set {
    int result_register;         // of a call, and of a system call
    int syscall_number_register; // which survives the call, unless it is the result's
    int syscall_link_register;   // a system call leaves its return address there; or NO_REGISTER
    unsigned syscall_bytes, pause_bytes; // the lengths of those instructions
    unsigned alignment;                  // if it is above 1, every instruction is that long
    bool carry_is_below;                 // else CONDITION_BELOW is the lack of a carry
    bool has_red_zone;
    bool compares_kinds; // glibc tells kinds of mutex apart by comparisons, not by a table
    bool watches_before; // a watchpoint fires before the write, not after it
    // If a direct `call` leads to `code` that does one atomic operation and nothing else, makes it
    // that operation. NULL where compilers have no such helpers.
    void (*inline_helper)(struct instruction *call, const uint8_t *code, size_t size);
};

extern const struct instruction_set instruction_set;

struct decoder;

struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);

// Decodes the start of `code`, which is at `address` rounded down to the alignment. What is no
// instruction comes back as OP_STOP, of no bytes.
struct instruction decoder_read(struct decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address);

// The conditions that hold under the flags register, a bit for each.
unsigned conditions_of_flags(uint64_t flags);
