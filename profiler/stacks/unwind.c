// Each frame is left by the best rule that its code offers: Go's frame sizes; .eh_frame, else
// .debug_frame; libunwind for the expressions of signal frames, PLT entries and realigned frames;
// a runtime's reader, as of HotSpot's code cache; or else the frame pointer.
//
// A stack is cut where it is larger than the copy, runs on another stack (sigaltstack), or needs an
// expression from .debug_frame (build with -fasynchronous-unwind-tables). Go's ends at
// runtime.asmcgocall if the C code uses the frame pointer for other ends. With frame pointers
// alone, one is also cut at kernel.perf_event_max_stack.
//
// Some callers are missing with no mark, since nothing on the stack shows them: a function that
// ended in a tail call, the JIT caller of JIT code that has not set up its frame, and in Go 1.19
// the direct caller of runtime.systemstack. On arm64, a sample in the function that systemstack
// called itself has runtime.mstart for a caller, as Go pretends.
#include "profiler/stacks/unwind.h"

#include "profiler/stacks/guess.h"

#include <linux/perf_event.h>

// The user-mode part of the kernel's chain: the pc, then a return address for each frame pointer.
static const uint64_t *user_chain(const struct capture *capture, size_t *length)
{
    for (size_t i = 0; capture->chain && i < capture->chain_length; i++) {
        if (capture->chain[i] == (uint64_t)PERF_CONTEXT_USER) {
            *length = capture->chain_length - i - 1;
            return capture->chain + i + 1;
        }
    }
    *length = 0;
    return NULL;
}

// The index in `chain` of the return address beside the current frame pointer; 0 if the kernel's
// walk did not pass through it.
static size_t chain_index(const struct walk *walk, const uint64_t *chain, size_t length)
{
    const struct registers *first = &walk->capture->registers;
    size_t index = 1;
    uint64_t fp = first->value[arch.fp], pc;
    // At a probed function's entry, kernels from 6.12 add the return address from the stack.
    if (LINK_REGISTER < 0 && walk->capture->at_entry && length > 1 &&
        walk_read(walk, walk->copy_start, &pc) && chain[1] == pc)
        index++;
    // Go on arm64 saves a frame pointer just below the frame, so the innermost is not in the copy.
    if (LINK_REGISTER >= 0 && fp + WORD == walk->copy_start) {
        for (size_t i = 1; fp == first->value[arch.fp] && i < walk->result->count; i++)
            fp = walk->result->frames[i].fp;
        index += fp != first->value[arch.fp];
    }
    for (; fp != walk->registers.value[arch.fp]; index++)
        if (index >= length || !walk_read_return(walk, fp + WORD, &pc) || pc != chain[index] ||
            !walk_read(walk, fp, &fp))
            return 0;
    return index;
}

// Whether the frame of `rule` stands at a call with its frame pointer set.
static bool keeps_fp(const struct rule *rule)
{
    if (rule->kind == RULE_GO)
        return rule->cfa_offset > PUSHED_BYTES;
    // Beside a link register, compilers set the frame pointer and yet describe the frame without
    // it.
    return LINK_REGISTER < 0 ? rule->kind == RULE_FP && rule->cfa_offset == 2 * WORD
                             : rule->kind <= RULE_FP && rule_has_record(rule);
}

// Whether the frame pointer is that of the frame at which the copy ended, as far as its rule tells.
static bool fp_is_set(const struct walk *walk)
{
    uint64_t fp = walk->registers.value[arch.fp], cfa = walk->result->missing;
    if (walk->rule.kind == RULE_GO)
        return fp == (LINK_REGISTER < 0 ? cfa - 2 * WORD : walk->registers.value[arch.sp] - WORD);
    return walk->rule.kind != RULE_SP || fp == cfa + (uint64_t)(int64_t)walk->rule.saved[0];
}

// The kernel's walk takes every frame to have a frame pointer. Past one that has none it gives
// plausible frames with some left out, so it is followed only as far as the rules bear it out.
static enum step walk_chain(struct walk *walk)
{
    size_t length;
    const uint64_t *chain = user_chain(walk->capture, &length);
    size_t index = chain && walk_knows_fp(walk) ? chain_index(walk, chain, length) : 0;
    if (!index || !fp_is_set(walk))
        return STEP_OFF_COPY;
    walk->sp_is_bound = false; // the chain has no use for it
    for (; index < length && keeps_fp(&walk->rule); index++) {
        uint8_t flags = walk->rule.flags;
        walk->is_return = !(flags & RULE_INTERRUPTS);
        if (!walk_add_frame(walk, chain[index]))
            return STEP_FAILED;
        walk->flags |= flags;
        walk->result->missing = 0;
        if (flags & RULE_INTERRUPTS) // it may have been interrupted before it had a frame
            walk->guessed = true;
    }
    bool is_whole = walk->rule.kind == RULE_OUTERMOST || walk->rule.flags & RULE_STARTS_THREAD;
    return is_whole ? STEP_END : STEP_OFF_COPY;
}

static enum jit_outcome jit_outcome(const struct walk *walk, enum step end)
{
    uint64_t fp_distance = walk->registers.value[arch.fp] - walk->registers.value[arch.sp];
    bool is_broken =
        end == STEP_FAILED || (end == STEP_OFF_COPY && fp_distance > STACK_BYTES_LIMIT);
    if (walk->rule.flags & RULE_JIT && is_broken && walk_knows_fp(walk))
        return JIT_BROKE;
    return walk->flags & RULE_JIT ? JIT_FOLLOWED : JIT_ABSENT;
}

static void walk_from(struct walk *walk, uint64_t pc)
{
    struct unwinding *result = walk->result;
    walk_begin(walk, pc);
    enum step step = STEP_FAILED;
    if (walk_add_frame(walk, pc) && walk->registers.known & REGISTER_BIT(arch.sp)) {
        if (walk->capture->at_entry && walk->rule.kind == RULE_FP)
            walk->rule = RULE_AT_ENTRY(0);
        step = walk->rule.kind == RULE_FP && walk->rule.flags & (RULE_JIT | RULE_ASSUMED) &&
                       !walk_has_reader(walk)
                   ? guess_leaf(walk)
                   : walk_copy(walk);
    }
    if (step == STEP_FAILED && result->count == 1 && walk->rule.kind == RULE_COMPLEX)
        step = guess_saved_sp(walk);
    while (step == STEP_NEEDS_FP)
        step = guess_fp(walk);
    result->entry_sp = step == STEP_END && !walk->guessed ? walk->registers.value[arch.sp] : 0;
    if (step == STEP_OFF_COPY)
        step = walk_chain(walk);

    // A virtual machine's own stubs have no call frame information, and do as its JIT code does.
    bool assumed = (walk->flags & (RULE_ASSUMED | RULE_JIT)) == RULE_ASSUMED &&
                   !(walk->space->reader && walk->space->reader->has_builtins);
    result->mark = walk->guessed || assumed ? STACK_GUESSED
                   : step == STEP_END       ? STACK_WHOLE
                                            : STACK_CUT;
    result->jit = jit_outcome(walk, step);
    if (step != STEP_OFF_COPY)
        result->missing = 0;
}

void unwind(struct unwind_dwarf *dwarf, const struct space *space, const struct capture *capture,
            struct unwinding *result)
{
    struct walk walk;
    walk.dwarf = dwarf;
    walk.space = space;
    walk.capture = capture;
    walk.result = result;
    const struct registers *registers = &capture->registers;
    uint64_t pc =
        registers->known & REGISTER_BIT(arch.pc) ? registers->value[arch.pc] : capture->ip;
    walk_from(&walk, pc);

    // While the kernel handles a probe, the pc is for a moment just past the breakpoint, though the
    // instruction under it has not run.
    if (arch.breakpoint_bytes && result->count == 1 && result->mark == STACK_CUT &&
        capture->in_kernel &&
        trace_frame_function(&result->frames[0]) == pc - arch.breakpoint_bytes)
        walk_from(&walk, pc - arch.breakpoint_bytes);
}
