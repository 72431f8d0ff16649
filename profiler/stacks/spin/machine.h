// Follows a thread's code onwards from a sample, on paper. Its registers and its own stack are
// known. What other threads may write is not, so a branch on that is taken both ways, and an
// attempt to take a lock is taken to fail. Nothing is run, and nothing is written to the target.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

#define MACHINE_REGISTERS REGISTER_LIMIT
#define ACCESS_LIMIT 32 // the bits of a set of accesses
#define SLOT_LIMIT 40
#define TURN_LIMIT 40

// Gives `i` the index of each access in a set.
#define FOR_EACH_BIT(i, set)                                                                       \
    for (uint32_t rest_##i = (set), i; rest_##i && (i = __builtin_ctz(rest_##i), true);            \
         rest_##i &= rest_##i - 1)

struct value {
    // If it is not known, a stand-in that is the same whenever it is worked out in the same way.
    uint64_t bits;
    uint32_t sources; // the accesses that it was worked out from
    bool known;
    // The last thing done to it. CHANGE_FOUND: a compare-and-swap found it, and set no flags.
    enum { CHANGE_OTHER, CHANGE_ADDED, CHANGE_BITS_SET, CHANGE_FOUND } change;
};

enum effect {
    EFFECT_LOAD,
    EFFECT_STORE,
    EFFECT_TAKE,   // an atomic attempt to mark the word as held
    EFFECT_RAISE,  // a compare-and-swap of what was read for more, as a lock's reader does
    EFFECT_CLAIM,  // an exchange for zero, or a compare-and-swap of a constant for zero
    EFFECT_UPDATE, // any other compare-and-swap
    EFFECT_TICKET, // a fetch-and-add
};

// What one instruction, under one chain of calls, does to memory.
struct access {
    uint64_t key;
    const struct instruction *instruction;
    struct value address;
    uint64_t loaded; // the `bits` of what it read
    enum effect effect;
};

// A write to the thread's own stack.
struct slot {
    uint64_t address;
    struct value value;
    uint8_t bytes;
};

struct flags {
    uint64_t identity; // differs if what was compared does
    uint32_t sources;
    uint8_t holding;       // a bit for each enum condition, if `known`
    bool known, is_simple; // a value was compared with a constant
};

// What has been done since the client last cleared it.
struct conduct {
    uint32_t touched, tested; // accesses; those that a branch depended on
    uint32_t tested_simply;   // by themselves, against a constant
    uint32_t tested_together; // against another of the shared ones
    uint32_t found_equal;     // to something other than a constant, on this path
    unsigned pauses, yields, work, polls;
    bool is_unsettled; // an address could not be compared with the one before
    bool delays;       // in an inner loop that neither pauses nor polls
    // The branches that were passed.
    unsigned turn_count;
    struct turn {
        uint64_t key, identity;
        uint16_t waits, work; // as they stood at the last pass
        uint8_t passes[2];    // not taken, and taken
    } turns[TURN_LIMIT];
};

struct machine {
    struct disassembly *disassembly;
    const uint8_t *stack; // the copy; may be NULL
    uint64_t stack_address;
    size_t stack_bytes;

    bool skips_calls; // they are taken to come back, and to have yielded

    uint64_t pc, calls; // `calls` tells chains of calls apart
    struct value registers[MACHINE_REGISTERS];
    struct flags flags, kept_flags; // the latter while a branch has flags of its own
    unsigned steps, slot_count, access_count;
    struct slot slots[SLOT_LIMIT];
    struct access accesses[ACCESS_LIMIT];
    uint32_t shared;       // the accesses that are not plain reads of its own stack
    bool moved;            // an instruction went to two different addresses, as in a scan
    bool guessed;          // it branched on something of its own that it did not know
    bool read_below;       // it read below the stack pointer, where the copy does not reach
    bool seeks_first_case; // the index of the next load from a table is taken to be 0
    struct conduct conduct;
    struct {
        unsigned count;
        uint32_t seen;
    } laps; // for the client
};

// A machine in the state of `capture`, whose pc and stack pointer are known. It borrows the stack.
void machine_start(struct machine *machine, struct disassembly *disassembly,
                   const struct capture *capture);
// Makes up for what a sample lacks: works the flags out again, and leaves an atomic helper.
void machine_settle(struct machine *machine);
// A machine at `pc` that knows nothing, but has a stack and a frame.
void machine_start_blank(struct machine *machine, struct disassembly *disassembly, uint64_t pc);

enum visit { VISIT_GO_ON, VISIT_END_PATH, VISIT_END_ALL };

struct exploration {
    // Called before each instruction of each path.
    enum visit (*visit)(struct machine *machine, const struct instruction *next, void *data);
    void *data;
    unsigned path_steps; // the longest path
    int64_t steps_left;  // over all paths
    bool was_cut;        // some path was too long
};

// Follows every path, depth first, and uses `machine` up. A counted loop is left on its second
// pass. Returns whether `visit` ended it all.
bool machine_explore(struct machine *machine, struct exploration *exploration);

// Carries out an instruction that does not choose the next one. False if it cannot be followed.
bool machine_compute(struct machine *machine, const struct instruction *instruction);

// What an operand of `instruction` holds, and where a memory operand is.
struct value machine_read(struct machine *machine, const struct instruction *instruction,
                          const struct machine_operand *operand);
struct value machine_address(const struct machine *machine, const struct machine_operand *operand);

// Whether `instruction` is a system call that yields.
bool machine_yields(const struct machine *machine, const struct instruction *instruction);

// Whether a branch depends on what the atomic `instruction` finds, a few instructions on.
bool machine_tests_result(struct disassembly *disassembly, const struct instruction *instruction);

// Whether the path has written to the stack at `address`.
bool machine_wrote(const struct machine *machine, uint64_t address);

// The number that `value` stands for, reading from the target any pointers that it was loaded
// through; 0 if it cannot be told.
uint64_t machine_resolve(const struct machine *machine, struct value value);

static inline struct value value_known(uint64_t bits)
{
    return (struct value){bits, .known = true};
}

static inline uint64_t bits_cut(uint64_t bits, unsigned bytes)
{
    return bytes >= 8 ? bits : bits & ((UINT64_C(1) << 8 * bytes) - 1);
}

static inline uint64_t bits_mix(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a + 1) * UINT64_C(0x9e3779b97f4a7c15) + b * UINT64_C(0xc2b2ae3d27d4eb4f);
    return (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

static inline struct value value_unknown(uint64_t a, uint64_t b)
{
    return (struct value){bits_mix(a, b)};
}

// The rest is for the machine's own files.

void machine_push(struct machine *machine, struct value value);
struct value machine_pop(struct machine *machine, const struct instruction *instruction);
// Whether the condition of `instruction` can be told, and then whether it `holds`.
bool machine_decide(const struct machine *machine, const struct instruction *instruction,
                    bool *holds);
void machine_write(struct machine *machine, const struct instruction *instruction,
                   const struct machine_operand *operand, struct value value);
// Notes an access to shared memory, and returns what it reads there.
struct value machine_share(struct machine *machine, const struct instruction *instruction,
                           struct value address, enum effect effect);
// Whether the path has been through `instruction`, which accesses memory, under the same calls.
bool machine_has_passed(const struct machine *machine, const struct instruction *instruction);
bool machine_is_on_stack(const struct machine *machine, struct value address);
