#include "profiler/stacks/unwind.h"

#include "profiler/stacks/space.h"
#include "profiler/stacks/unwind_dwarf.h"

#include <linux/perf_event.h>

#define WORD 8
#define CACHE_LINE_BYTES 64
#define PREFETCH_BYTES 512
// How many candidates for an unknown frame pointer are followed to their end.
#define GUESS_LIMIT 64
#define STACK_BYTES_LIMIT (8 << 20)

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
    uint8_t flags; // of every rule that has been followed
    bool guessed;
};

static inline bool read_stack(const struct walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walk->copy_start;
    if (offset >= walk->copy_words_end)
        return false;
    memcpy(value, walk->capture->stack + offset, WORD);
    return true;
}

// Adds the frame at `pc`, and makes its rule the current one. An address outside all code is no
// frame, unless the thread itself was there.
static inline bool add_frame(struct walk *walk, uint64_t pc)
{
    struct unwinding *result = walk->result;
    uint64_t inside = pc - walk->is_return;
    const struct mapping *mapping = walk->mapping;
    if (!mapping || inside - mapping->start >= mapping->end - mapping->start)
        mapping = walk->mapping = space_find(walk->space, inside);
    if (!mapping && result->count == 0)
        result->frames[result->count++] = (struct trace_frame){pc};
    if (!mapping || result->count == result->limit)
        return false;
    struct code *code = mapping_code(mapping);
    if (code->kind == CODE_PROBE && walk->is_return) // someone's return probe hides the caller
        return false;
    const struct site *site = code_site(code, inside - mapping->bias);
    // Nothing called a signal's trampoline: a handler returns to its first instruction.
    if (G_UNLIKELY(site->rule.kind == RULE_COMPLEX && site->rule.flags & RULE_INTERRUPTS) &&
        walk->is_return) {
        walk->is_return = false;
        site = code_site(code, pc - mapping->bias);
    }
    walk->rule = site->rule;
    result->frames[result->count++] =
        (struct trace_frame){pc, site->frame_id, walk->is_return, mapping};
    return true;
}

static inline void restore_saved(struct walk *walk, const struct rule *rule, uint64_t sp,
                                 uint64_t cfa)
{
    struct registers *registers = &walk->registers;
    for (int i = 0; i < CALLEE_SAVED_COUNT; i++) {
        // In an epilogue the rule still names the slots that have been popped.
        if (rule->saved[i] == SAVED_SAME || cfa + rule->saved[i] < sp)
            continue;
        int number = arch.callee_saved[i];
        if (read_stack(walk, cfa + rule->saved[i], &registers->value[number]))
            registers->known |= REGISTER_BIT(number);
        else
            registers->known &= ~REGISTER_BIT(number);
    }
}

static inline bool knows_fp(const struct walk *walk)
{
    return walk->registers.known & REGISTER_BIT(arch.fp);
}

static inline enum step follow_rule(struct walk *walk)
{
    struct rule *rule = &walk->rule;
    uint64_t *values = walk->registers.value;
    if (rule->kind == RULE_FP && !knows_fp(walk))
        return STEP_NEEDS_FP;
    uint64_t cfa = values[rule->kind == RULE_FP ? arch.fp : arch.sp] + rule->cfa_offset, pc;
    if (cfa <= values[arch.sp] || !read_stack(walk, cfa + rule->return_offset, &pc)) {
        walk->result->missing = cfa;
        return STEP_OFF_COPY;
    }
    if (rule->kind == RULE_GO && rule->cfa_offset > WORD &&
        (!knows_fp(walk) || values[arch.fp] == cfa - 2 * WORD))
        rule->saved[0] = -2 * WORD;
    restore_saved(walk, rule, values[arch.sp], cfa);
    if (rule->flags & RULE_CLOBBERS)
        walk->registers.known &=
            REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp) | REGISTER_BIT(arch.fp);
    values[arch.pc] = pc;
    values[arch.sp] = cfa;
    return STEP_DONE;
}

static enum step ask_libunwind(struct walk *walk)
{
    struct registers registers = walk->registers;
    registers.value[arch.pc] -= walk->is_return;
    walk->result->slow_frames++;
    if (!unwind_dwarf_step(walk->dwarf, walk->space, walk->capture, &registers))
        return STEP_FAILED;
    // Only a signal may come from another stack, and only a leaf, as vfork does, may hold its
    // return address in a register.
    if (registers.value[arch.sp] < walk->registers.value[arch.sp] + walk->is_return &&
        !(walk->rule.flags & RULE_INTERRUPTS))
        return STEP_FAILED;
    walk->registers = registers;
    return STEP_DONE;
}

// Most frames have RULE_SP and a caller in the same file that has been seen before. This steps out
// of those with its state in registers, and leaves the first other frame to the general code.
static inline void follow_plain_rules(struct walk *walk)
{
    struct unwinding *result = walk->result;
    const struct mapping *mapping = walk->mapping;
    const struct code *code = mapping_code(mapping);
    const uint8_t *stack = walk->capture->stack;
    const struct rule *rule = &walk->rule;
    struct trace_frame *frame = result->frames + result->count;
    const struct trace_frame *end = result->frames + result->limit;
    uint64_t offset = walk->registers.value[arch.sp] - walk->copy_start, pc;
    for (; rule->flags & RULE_PLAIN && frame < end; frame++) {
        uint64_t next = offset + (uint64_t)rule->cfa_offset;
        if (next - WORD >= walk->copy_words_end)
            break;
        __builtin_prefetch(stack + next + PREFETCH_BYTES);
        memcpy(&pc, stack + next - WORD, WORD);
        const struct site *site = code_slot(code, pc - 1 - mapping->bias);
        if (pc - 1 - mapping->start >= mapping->end - mapping->start ||
            site->rule.kind == RULE_UNSET || site->rule.kind == RULE_COMPLEX)
            break;
        if (rule->flags & RULE_SAVES)
            restore_saved(walk, rule, walk->copy_start + offset, walk->copy_start + next);
        *frame = (struct trace_frame){pc, site->frame_id, true, mapping};
        rule = &site->rule;
        offset = next;
    }
    if (rule == &walk->rule)
        return;
    result->count = frame - result->frames;
    walk->rule = *rule;
    walk->is_return = true;
    walk->registers.value[arch.pc] = frame[-1].pc;
    walk->registers.value[arch.sp] = walk->copy_start + offset;
}

// Steps out of the last frame, and on, until it cannot.
static enum step walk_copy(struct walk *walk)
{
    for (;;) {
        follow_plain_rules(walk);
        enum step step;
        if (G_LIKELY(walk->rule.kind <= RULE_GO))
            step = follow_rule(walk);
        else if (walk->rule.kind == RULE_COMPLEX)
            step = ask_libunwind(walk);
        else
            step = walk->rule.kind == RULE_OUTERMOST ? STEP_END : STEP_FAILED;
        if (step != STEP_DONE)
            return step;
        uint8_t flags = walk->rule.flags;
        walk->is_return = !(flags & RULE_INTERRUPTS);
        if (!add_frame(walk, walk->registers.value[arch.pc]))
            return STEP_FAILED;
        walk->flags |= flags;
    }
}

enum likeness { UNLIKE, AFTER_OTHER_CALL, AFTER_CALL_TO_IT };

// How much `pc` looks like the return address of the function that starts at `function`.
static enum likeness judge_return(const struct space *space, uint64_t pc, uint64_t function)
{
    const struct mapping *mapping = space_find(space, pc - 1);
    if (!mapping || !mapping->binary)
        return mapping ? AFTER_OTHER_CALL : UNLIKE;
    uint64_t target;
    enum call_kind call = binary_call_before(mapping->binary, pc - mapping->bias, &target);
    if (call == CALL_DIRECT && target + mapping->bias == function)
        return AFTER_CALL_TO_IT;
    return call == CALL_NONE ? UNLIKE : AFTER_OTHER_CALL;
}

static uint64_t function_start(const struct trace_frame *frame)
{
    struct binary_symbol function;
    const struct mapping *mapping = frame->mapping;
    return mapping && mapping->binary &&
                   binary_function_at(mapping->binary, frame_address(frame), &function)
               ? function.address + mapping->bias
               : 0;
}

static enum step walk_with_fp(struct walk *walk, uint64_t fp)
{
    walk->registers.value[arch.fp] = fp;
    walk->registers.known |= REGISTER_BIT(arch.fp);
    return walk_copy(walk);
}

// Whether the walk from `fp` runs to the end of the stack or the copy, and never meets `function`.
static bool leads_away(const struct walk *walk, uint64_t fp, uint64_t function)
{
    struct unwinding *result = walk->result;
    struct walk trial = *walk;
    size_t count = result->count;
    enum step end = walk_with_fp(&trial, fp);
    bool is_sound = end == STEP_END || (end == STEP_OFF_COPY && result->missing > fp &&
                                        result->missing - fp < STACK_BYTES_LIMIT);
    for (size_t i = count; is_sound && function && i < result->count; i++)
        is_sound = function_start(&result->frames[i]) != function;
    result->count = count;
    return is_sound;
}

// A sleeping thread's frame pointer is not to be had. It points just below the frame's return
// address, so the stack is searched for that. The frame's unused slots may hold return addresses
// left by earlier calls, so one that follows a call of this very function is preferred. Failing
// that, as after a tail call or a call through a pointer, the first that leads anywhere is taken.
static enum step guess_fp(struct walk *walk)
{
    struct unwinding *result = walk->result;
    uint64_t function = function_start(&result->frames[result->count - 1]), best_fp = 0, pc;
    int tries = 0;
    for (uint64_t fp = walk->registers.value[arch.sp]; read_stack(walk, fp + WORD, &pc);
         fp += WORD) {
        enum likeness likeness = judge_return(walk->space, pc, function);
        if (likeness == AFTER_CALL_TO_IT) {
            best_fp = fp;
            break;
        }
        if (likeness == AFTER_OTHER_CALL && !best_fp && tries++ < GUESS_LIMIT &&
            leads_away(walk, fp, function))
            best_fp = fp;
    }
    if (!best_fp)
        return STEP_FAILED;
    walk->guessed = true;
    return walk_with_fp(walk, best_fp);
}

// Whether the instruction before `caller` could have called the leaf.
static bool may_have_called(const struct walk *walk, const struct trace_frame *caller)
{
    const struct mapping *mapping = caller->mapping;
    uint64_t target;
    enum call_kind call =
        mapping && mapping->binary
            ? binary_call_before(mapping->binary, caller->pc - mapping->bias, &target)
            : CALL_NONE;
    return call == CALL_INDIRECT || (call == CALL_DIRECT && walk->rule.flags & RULE_ASSUMED);
}

// Generated code and assembly need not set up a frame. Then the return address is on top of the
// stack, and the frame pointer leads past the caller, or nowhere. But that slot may as well hold an
// address left by an earlier call, so it is believed only if the frame pointer offers no better.
static enum step leave_undescribed_leaf(struct walk *walk)
{
    struct trace_frame top = {.is_return = true};
    uint64_t pc;
    if (read_stack(walk, walk->copy_start, &top.pc))
        top.mapping = space_find(walk->space, top.pc - 1);
    if (!may_have_called(walk, &top))
        return walk_copy(walk);
    walk->guessed = true;
    if (knows_fp(walk) && read_stack(walk, walk->registers.value[arch.fp] + WORD, &pc) &&
        judge_return(walk->space, pc, function_start(&top)) == AFTER_OTHER_CALL)
        return walk_copy(walk);
    struct walk trial = *walk;
    trial.rule = RULE_AT_ENTRY(0);
    if (walk_copy(&trial) == STEP_END)
        return STEP_END;
    walk->result->count = 1;
    walk->guessed = false;
    return walk_copy(walk);
}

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
    if (walk->capture->at_entry && length > 1 && read_stack(walk, walk->copy_start, &pc) &&
        chain[1] == pc)
        index++;
    for (; fp != walk->registers.value[arch.fp]; index++)
        if (index >= length || !read_stack(walk, fp + WORD, &pc) || pc != chain[index] ||
            !read_stack(walk, fp, &fp))
            return 0;
    return index;
}

// Whether the frame of `rule` stands at a call with its frame pointer set.
static bool keeps_fp(const struct rule *rule)
{
    return rule->kind == RULE_GO ? rule->cfa_offset > WORD
                                 : rule->kind == RULE_FP && rule->cfa_offset == 2 * WORD;
}

// The kernel's walk takes every frame to have a frame pointer. Past one that has none it gives
// plausible frames with some left out, so it is followed only as far as the rules bear it out.
static enum step walk_chain(struct walk *walk)
{
    size_t length;
    const uint64_t *chain = user_chain(walk->capture, &length);
    size_t index = chain && knows_fp(walk) ? chain_index(walk, chain, length) : 0;
    if (!index)
        return STEP_OFF_COPY;
    if (walk->rule.kind == RULE_GO &&
        walk->registers.value[arch.fp] != walk->result->missing - 2 * WORD)
        return STEP_OFF_COPY;
    for (; index < length && keeps_fp(&walk->rule); index++) {
        uint8_t flags = walk->rule.flags;
        walk->is_return = !(flags & RULE_INTERRUPTS);
        if (!add_frame(walk, chain[index]))
            return STEP_FAILED;
        walk->flags |= flags;
        walk->result->missing = 0;
        if (flags & RULE_INTERRUPTS) // it may have been interrupted before it had a frame
            walk->guessed = true;
    }
    bool is_whole = walk->rule.kind == RULE_OUTERMOST || walk->rule.flags & RULE_STARTS_THREAD;
    return is_whole ? STEP_END : STEP_OFF_COPY;
}

// Member by member, since clearing and copying whole structs took a fifth of a walk's time.
static void begin(struct walk *walk, uint64_t pc)
{
    const struct capture *capture = walk->capture;
    size_t copy_bytes = capture->stack ? capture->stack_bytes : 0;
    // Each return address is found from the one before, so the walk would wait for every line.
    for (size_t at = 0; at < MIN(copy_bytes, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(capture->stack + at);
    walk->copy_start = capture->registers.value[arch.sp];
    walk->copy_words_end = copy_bytes >= WORD ? copy_bytes - WORD + 1 : 0;
    memcpy(walk->registers.value, capture->registers.value, arch.register_count * sizeof pc);
    walk->registers.known = capture->registers.known;
    walk->registers.value[arch.pc] = pc;
    walk->rule = (struct rule){.kind = RULE_OPAQUE};
    walk->mapping = NULL;
    walk->is_return = walk->guessed = false;
    walk->flags = 0;
    walk->result->count = walk->result->slow_frames = walk->result->missing = 0;
}

static void walk_from(struct walk *walk, uint64_t pc)
{
    struct unwinding *result = walk->result;
    begin(walk, pc);
    enum step step = STEP_FAILED;
    if (add_frame(walk, pc) && walk->registers.known & REGISTER_BIT(arch.sp)) {
        if (walk->capture->at_entry && walk->rule.kind == RULE_FP)
            walk->rule = RULE_AT_ENTRY(0);
        step = walk->rule.kind == RULE_FP && walk->rule.flags & (RULE_JIT | RULE_ASSUMED)
                   ? leave_undescribed_leaf(walk)
                   : walk_copy(walk);
    }
    while (step == STEP_NEEDS_FP)
        step = guess_fp(walk);
    result->entry_sp = step == STEP_END && !walk->guessed ? walk->registers.value[arch.sp] : 0;
    if (step == STEP_OFF_COPY)
        step = walk_chain(walk);

    // A virtual machine's own stubs have no call frame information, and do as its JIT code does.
    bool assumed = (walk->flags & (RULE_ASSUMED | RULE_JIT)) == RULE_ASSUMED;
    result->mark = walk->guessed || assumed ? STACK_GUESSED
                   : step == STEP_END       ? STACK_WHOLE
                                            : STACK_CUT;
    uint64_t fp_distance = walk->registers.value[arch.fp] - walk->registers.value[arch.sp];
    bool is_broken =
        step == STEP_FAILED || (step == STEP_OFF_COPY && fp_distance > STACK_BYTES_LIMIT);
    result->jit = walk->rule.flags & RULE_JIT && is_broken && knows_fp(walk) ? JIT_BROKE
                  : walk->flags & RULE_JIT                                   ? JIT_FOLLOWED
                                                                             : JIT_ABSENT;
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
    if (result->count == 1 && result->mark == STACK_CUT && capture->in_kernel &&
        function_start(&result->frames[0]) == pc - arch.breakpoint_bytes)
        walk_from(&walk, pc - arch.breakpoint_bytes);
}
