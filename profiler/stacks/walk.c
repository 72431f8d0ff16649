#include "profiler/stacks/walk.h"

#include "profiler/stacks/space.h"
#include "profiler/stacks/unwind_dwarf.h"

#define CACHE_LINE_BYTES 64
#define PREFETCH_BYTES 512

// Member by member, since clearing and copying whole structs took a fifth of a walk's time.
void walk_begin(struct walk *walk, uint64_t pc)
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
    walk->is_return = walk->sp_is_bound = walk->guessed = false;
    walk->flags = 0;
    walk->below_sp = 0;
    walk->result->count = walk->result->slow_frames = walk->result->missing = 0;
}

static inline uint64_t known_fp(const struct walk *walk)
{
    return walk_knows_fp(walk) ? walk->registers.value[arch.fp] : 0;
}

// Where the last frame begins, by its frame pointer; 0 if that cannot be told. Its rule may say how
// far into it the frame pointer points. Go's points just below the frame.
static uint64_t sp_by_fp(const struct walk *walk)
{
    const struct rule *rule = &walk->rule;
    uint64_t fp = known_fp(walk);
    if (!fp)
        return 0;
    if (rule->kind == RULE_GO)
        return fp + WORD;
    if (rule->kind != RULE_SP || !rule_has_record(rule))
        return 0;
    uint64_t sp = fp - rule->saved[0] - rule->cfa_offset;
    return sp >= walk->registers.value[arch.sp] ? sp : 0;
}

// A step by the frame pointer alone gives only a bound for the stack pointer, and the new frame's
// rule may need its value.
static void settle_sp(struct walk *walk)
{
    enum rule_kind kind = walk->rule.kind;
    if (kind == RULE_SIGNAL) {
        // A signal's frame ends with a record for the frame pointer, whose place varies.
        walk->rule = RULE_FRAME_POINTER(RULE_ASSUMED);
    } else if (kind == RULE_SP || kind == RULE_GO || kind == RULE_COMPLEX) {
        uint64_t sp = sp_by_fp(walk);
        if (sp) {
            walk->registers.value[arch.sp] = sp;
            walk->sp_is_bound = false;
        } else {
            walk->rule = (struct rule){.kind = RULE_OPAQUE};
        }
    }
}

bool walk_frameless_return(const struct walk *walk, uint64_t *pc)
{
#if LINK_REGISTER < 0
    return walk_read(walk, walk->registers.value[arch.sp], pc);
#else
    // A call has overwritten it in any frame but the one that was interrupted.
    *pc = arch_strip(walk->registers.value[LINK_REGISTER]);
    return !walk->is_return && walk->registers.known & REGISTER_BIT(LINK_REGISTER);
#endif
}

bool walk_add_frame(struct walk *walk, uint64_t pc)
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
    if (G_UNLIKELY(site->rule.kind >= RULE_SIGNAL && site->rule.flags & RULE_INTERRUPTS) &&
        walk->is_return) {
        walk->is_return = false;
        site = code_site(code, pc - mapping->bias);
    }
    walk->rule = site->rule;
    if (LINK_REGISTER >= 0 && walk->sp_is_bound)
        settle_sp(walk);
    result->frames[result->count++] = (struct trace_frame){pc,
                                                           site->frame_id,
                                                           walk->is_return,
                                                           mapping,
                                                           walk->registers.value[arch.sp],
                                                           known_fp(walk)};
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
        if (walk_read(walk, cfa + rule->saved[i], &registers->value[number]))
            registers->known |= REGISTER_BIT(number);
        else
            registers->known &= ~REGISTER_BIT(number);
    }
}

// Go's table does not say where the frame pointer is saved. A Go frame that has room for it has it
// just below the return address, from the moment that the frame pointer points there. With a link
// register it is just below the frame, and so outside the copy for the innermost; that one's caller
// is taken to be on the same stack.
static inline void restore_go_fp(struct walk *walk, uint64_t cfa)
{
    uint64_t *fp = &walk->registers.value[arch.fp];
    if (LINK_REGISTER < 0) {
        if (walk->rule.cfa_offset > WORD && (!walk_knows_fp(walk) || *fp == cfa - 2 * WORD))
            walk->rule.saved[0] = -2 * WORD;
    } else if (walk->rule.cfa_offset > 0) {
        if (!walk_read(walk, walk->registers.value[arch.sp] - WORD, fp))
            *fp = cfa - WORD;
        walk->registers.known |= REGISTER_BIT(arch.fp);
    }
}

static inline enum step follow_rule(struct walk *walk)
{
    struct rule *rule = &walk->rule;
    uint64_t *values = walk->registers.value;
    if (rule->kind == RULE_FP && !walk_knows_fp(walk))
        return STEP_NEEDS_FP;
    uint64_t cfa = values[rule->kind == RULE_FP ? arch.fp : arch.sp] + rule->cfa_offset, pc;
    int64_t return_offset =
        LINK_REGISTER >= 0 && rule->kind == RULE_GO ? -rule->cfa_offset : rule->return_offset;
    if (LINK_REGISTER >= 0 && return_offset == SAVED_SAME) {
        if (cfa < values[arch.sp] || !walk_frameless_return(walk, &pc))
            return STEP_FAILED;
    } else if (cfa <= values[arch.sp] || !walk_read_return(walk, cfa + return_offset, &pc)) {
        walk->result->missing = cfa;
        return STEP_OFF_COPY;
    }
    if (rule->kind == RULE_GO)
        restore_go_fp(walk, cfa);
    restore_saved(walk, rule, values[arch.sp], cfa);
    if (rule->flags & RULE_CLOBBERS)
        walk->registers.known &=
            REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp) | REGISTER_BIT(arch.fp);
#if LINK_REGISTER >= 0
    // Go fakes a call by putting the link register into two more words of stack.
    if (rule->kind == RULE_GO && rule->flags & RULE_INTERRUPTS) {
        if (walk_read(walk, cfa, &values[LINK_REGISTER]))
            walk->registers.known |= REGISTER_BIT(LINK_REGISTER);
        cfa += 2 * WORD;
        values[arch.fp] = cfa - WORD;
    }
#endif
    walk->sp_is_bound = LINK_REGISTER >= 0 && rule->kind == RULE_FP && rule->flags & RULE_CLOBBERS;
    values[arch.pc] = pc;
    values[arch.sp] = cfa;
    return STEP_DONE;
}

static enum step leave_signal(struct walk *walk)
{
    struct registers registers = {.known = REGISTER_BIT(arch.register_count) - 1};
    uint64_t saved = walk->registers.value[arch.sp] + (uint64_t)walk->rule.cfa_offset;
    for (int i = 0; i < arch.register_count; i++)
        if (!walk_read(walk, saved + (uint64_t)i * WORD, &registers.value[i]))
            return STEP_FAILED;
    walk->registers = registers;
    return STEP_DONE;
}

static enum step ask_reader(struct walk *walk)
{
    uint64_t *values = walk->registers.value;
    struct frame_state frame = {values[arch.pc], values[arch.sp], known_fp(walk), walk->is_return};
    switch (walk->space->reader->step(walk->space->reader_self, walk->capture, &frame)) {
    case READER_DECLINES:
        return follow_rule(walk);
    case READER_NEEDS_FP:
        return STEP_NEEDS_FP;
    case READER_FAILED:
        walk->rule = (struct rule){.kind = RULE_OPAQUE};
        return STEP_FAILED;
    default:
        values[arch.pc] = frame.pc;
        values[arch.sp] = frame.sp;
        values[arch.fp] = frame.fp;
        walk->registers.known =
            REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp) | (frame.fp ? REGISTER_BIT(arch.fp) : 0);
        walk->rule.flags = RULE_JIT;
        return STEP_DONE;
    }
}

static enum step ask_libunwind(struct walk *walk)
{
    struct registers registers = walk->registers;
    registers.value[arch.pc] -= walk->is_return;
    walk->result->slow_frames++;
    if (!unwind_dwarf_step(walk->dwarf, walk->space, walk->capture, walk->below_sp, &registers))
        return STEP_FAILED;
    // Only a signal may come from another stack, and only a leaf, as vfork does, may hold its
    // return address in a register.
    if (registers.value[arch.sp] < walk->registers.value[arch.sp] + walk->is_return &&
        !(walk->rule.flags & RULE_INTERRUPTS))
        return STEP_FAILED;
    registers.value[arch.pc] = arch_strip(registers.value[arch.pc]);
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
        uint64_t slot = next + (uint64_t)(int64_t)rule->return_offset;
        if (slot >= walk->copy_words_end)
            break;
        __builtin_prefetch(stack + next + PREFETCH_BYTES);
        memcpy(&pc, stack + slot, WORD);
        pc = arch_strip(pc);
        const struct site *site = code_slot(code, pc - 1 - mapping->bias);
        if (pc - 1 - mapping->start >= mapping->end - mapping->start ||
            site->rule.kind == RULE_UNSET || site->rule.kind == RULE_COMPLEX ||
            site->rule.kind == RULE_SIGNAL)
            break;
        if (rule->flags & RULE_SAVES)
            restore_saved(walk, rule, walk->copy_start + offset, walk->copy_start + next);
        *frame = (struct trace_frame){pc,      site->frame_id,          true,
                                      mapping, walk->copy_start + next, known_fp(walk)};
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

enum step walk_copy(struct walk *walk)
{
    for (;;) {
        follow_plain_rules(walk);
        enum step step;
        if (walk_has_reader(walk))
            step = ask_reader(walk);
        else if (G_LIKELY(walk->rule.kind <= RULE_GO))
            step = follow_rule(walk);
        else if (walk->rule.kind == RULE_SIGNAL)
            step = leave_signal(walk);
        else if (walk->rule.kind == RULE_COMPLEX)
            step = ask_libunwind(walk);
        else
            step = walk->rule.kind == RULE_OUTERMOST ? STEP_END : STEP_FAILED;
        if (step != STEP_DONE)
            return step;
        uint8_t flags = walk->rule.flags;
        walk->is_return = !(flags & RULE_INTERRUPTS);
        if (!walk_add_frame(walk, walk->registers.value[arch.pc]))
            return STEP_FAILED;
        walk->flags |= flags;
    }
}

uint64_t trace_frame_function(const struct trace_frame *frame)
{
    struct binary_symbol function;
    const struct mapping *mapping = frame->mapping;
    return mapping && mapping->binary &&
                   binary_function_at(mapping->binary, frame_address(frame), &function)
               ? function.address + mapping->bias
               : 0;
}
