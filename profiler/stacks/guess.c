#include "profiler/stacks/guess.h"

#include "profiler/stacks/elf/binary_rule.h"
#include "profiler/stacks/space.h"

// How many candidates for an unknown pointer are followed to their end.
#define GUESS_LIMIT 64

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

static enum step walk_with_fp(struct walk *walk, uint64_t fp)
{
    walk->registers.value[arch.fp] = walk->result->frames[walk->result->count - 1].fp = fp;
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
        is_sound = trace_frame_function(&result->frames[i]) != function;
    result->count = count;
    return is_sound;
}

// A sleeping thread's frame pointer is not to be had. It points just below the frame's return
// address, so the stack is searched for that. The frame's unused slots may hold return addresses
// left by earlier calls, so one that follows a call of this very function is preferred. Failing
// that, as after a tail call or a call through a pointer, the first that leads anywhere is taken.
enum step guess_fp(struct walk *walk)
{
    struct unwinding *result = walk->result;
    uint64_t function = trace_frame_function(&result->frames[result->count - 1]), best_fp = 0, pc;
    int tries = 0;
    for (uint64_t fp = walk->registers.value[arch.sp]; walk_read_return(walk, fp + WORD, &pc);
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

// Whether the leaf stands after a system call that it is known to have made with no frame. glibc
// describes clone only so far, since the new thread goes on from there with another stack.
static bool is_known_frameless(const struct trace_frame *leaf)
{
    struct binary *binary = leaf->mapping->binary;
    if (!arch.undescribed_syscall || !binary)
        return false;
    uint8_t code[CALL_BYTES_LIMIT];
    size_t length = strlen(arch.undescribed_syscall);
    uint64_t call = leaf->pc - leaf->mapping->bias - length;
    if (binary_read(binary, call, code, length) < length ||
        memcmp(code, arch.undescribed_syscall, length) != 0)
        return false;
    struct rule before = binary_rule(binary, call - 1);
    return before.kind == RULE_SP && before.cfa_offset == PUSHED_BYTES;
}

// Generated code and assembly need not set up a frame. Then the return address is on top of the
// stack or in the link register, and the frame pointer leads past the caller, or nowhere. But that
// slot may as well hold an address left by an earlier call, so it is believed only if the frame
// pointer offers no better.
enum step guess_leaf(struct walk *walk)
{
    struct trace_frame top = {.is_return = true};
    uint64_t pc = 0;
    if (walk_frameless_return(walk, &top.pc))
        top.mapping = space_find(walk->space, top.pc - 1);
    if (!may_have_called(walk, &top))
        return walk_copy(walk);
    bool has_record =
        walk_knows_fp(walk) && walk_read_return(walk, walk->registers.value[arch.fp] + WORD, &pc);
    // A link register is never left over from an earlier call, but a function with a frame has
    // saved it there, and may have made calls since.
    if (LINK_REGISTER >= 0 &&
        ((has_record && pc == top.pc) ||
         trace_frame_function(&top) == trace_frame_function(walk->result->frames)))
        return walk_copy(walk);
    walk->guessed = !is_known_frameless(walk->result->frames);
    if (LINK_REGISTER < 0 && walk->guessed && has_record &&
        judge_return(walk->space, pc, trace_frame_function(&top)) == AFTER_OTHER_CALL)
        return walk_copy(walk);
    struct walk trial = *walk;
    trial.rule = RULE_AT_ENTRY(0);
    if (walk_copy(&trial) == STEP_END)
        return STEP_END;
    walk->result->count = 1;
    walk->guessed = false;
    return walk_copy(walk);
}

// OpenSSL's assembly moves its stack pointer as it works, and its rule reads the one that it was
// called with from just below that, where the kernel copies nothing. The frame holds that pointer
// too, so each word that points further up the stack is tried in its place.
enum step guess_saved_sp(struct walk *walk)
{
    struct unwinding *result = walk->result;
    uint64_t word, pointed_at;
    int tries = 0;
    for (uint64_t at = walk->copy_start; tries < GUESS_LIMIT && walk_read(walk, at, &word);
         at += WORD) {
        if (word <= at || !walk_read(walk, word, &pointed_at))
            continue;
        tries++;
        if (judge_return(walk->space, pointed_at, 0) == UNLIKE)
            continue;
        struct walk trial = *walk;
        trial.below_sp = word;
        enum step end = walk_copy(&trial);
        if (result->count > 1 && (end == STEP_END || end == STEP_OFF_COPY)) {
            *walk = trial;
            walk->guessed = true;
            return end;
        }
        result->count = 1;
    }
    return STEP_FAILED;
}
