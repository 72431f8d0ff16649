// A walk up one stack, for unwind.c and guess.c.
#pragma once

#include "profiler/stacks/space.h"
#include "profiler/stacks/unwind.h"

#define WORD 8
#define STACK_BYTES_LIMIT (8 << 20) // no frame pointer is further from the stack pointer

enum step {
    STEP_DONE,     // the registers are the caller's
    STEP_END,      // there is no caller
    STEP_FAILED,   // the caller cannot be found
    STEP_OFF_COPY, // what leads to it is not in the copy
    STEP_NEEDS_FP, // it takes the frame pointer, which is unknown
};

struct walk {
    struct unwind_dwarf *dwarf;
    const struct space *space;
    const struct capture *capture;
    struct unwinding *result;
    uint64_t copy_start, copy_words_end; // a word can be read from offsets below the second

    struct registers registers; // of the last frame
    struct rule rule;           // likewise
    const struct mapping *mapping;
    bool is_return;
    bool sp_is_bound; // the stack pointer is only known to be no lower: see LINK_REGISTER
    uint8_t flags;    // of every rule that has been followed
    bool guessed;
    uint64_t below_sp; // a guess at the word that a rule reads below the copy; 0 if there is none
};

static inline bool walk_read(const struct walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walk->copy_start;
    if (offset >= walk->copy_words_end)
        return false;
    memcpy(value, walk->capture->stack + offset, WORD);
    return true;
}

// As walk_read, of a return address.
static inline bool walk_read_return(const struct walk *walk, uint64_t address, uint64_t *pc)
{
    if (!walk_read(walk, address, pc))
        return false;
    *pc = arch_strip(*pc);
    return true;
}

// The return address of a function that has no frame, or none yet. False if that is unknown.
bool walk_frameless_return(const struct walk *walk, uint64_t *pc);

static inline bool walk_knows_fp(const struct walk *walk)
{
    return walk->registers.known & REGISTER_BIT(arch.fp);
}

// Whether a runtime knows better than the current rule does.
static inline bool walk_has_reader(const struct walk *walk)
{
    return walk->rule.flags & RULE_JIT && walk->space->reader && walk->space->reader->step;
}

// Starts, or starts again, from the capture's registers and `pc`, with no frame yet. The caller has
// set the first four members.
void walk_begin(struct walk *walk, uint64_t pc);

// Adds the frame at `pc`, and makes its rule the current one. An address outside all code is no
// frame, unless the thread itself was there.
bool walk_add_frame(struct walk *walk, uint64_t pc);

// Steps out of the last frame, and on, until it cannot.
enum step walk_copy(struct walk *walk);

// The absolute address of the function of `frame`; 0 if unknown.
uint64_t trace_frame_function(const struct trace_frame *frame);
