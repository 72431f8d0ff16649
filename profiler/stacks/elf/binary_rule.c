#include "profiler/stacks/elf/binary_rule.h"

#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/gopclntab.h"

#include <gelf.h>

// The start-up code at an ELF file's entry point is no longer than this.
#define ENTRY_BYTES 64
// glibc calls _setjmp no further than this before it calls main or a thread's function.
#define START_UP_BYTES 1024

static bool go_rule(const struct gopclntab *go, uint64_t address, struct rule *rule)
{
    struct go_function function;
    if (!go || !gopclntab_function_at(go, address, &function))
        return false;
    int32_t frame_bytes = gopclntab_frame_bytes(go, &function, address);
    if (frame_bytes < 0 || frame_bytes > INT32_MAX - 8)
        return false;
    // These two leave a goroutine for good, and it may run on elsewhere: before Go 1.21 the frame
    // pointer still leads into its stack, to frames that are no longer there.
    if (function.is_outermost || g_str_equal(function.name, "runtime.mcall") ||
        g_str_equal(function.name, "runtime.morestack")) {
        *rule = (struct rule){.kind = RULE_OUTERMOST};
    } else if (function.switches_stack && address != function.address) {
        *rule = RULE_FRAME_POINTER(0);
    } else {
        *rule = (struct rule){
            frame_bytes + PUSHED_BYTES, -PUSHED_BYTES, {SAVED_SAME}, RULE_GO, RULE_CLOBBERS};
        if (g_str_equal(function.name, "runtime.asyncPreempt"))
            rule->flags |= RULE_INTERRUPTS;
    }
    return true;
}

static bool is_entry_code(struct binary *binary, uint64_t address)
{
    GElf_Ehdr header;
    struct binary_symbol function;
    return gelf_getehdr(binary_elf(binary), &header) && header.e_entry &&
           address - header.e_entry < ENTRY_BYTES &&
           (!binary_function_at(binary, address, &function) || function.address >= header.e_entry);
}

static bool may_start_thread(const char *name)
{
    static const char *const starters[] = {"start_thread", "__libc_start_call_main",
                                           "__libc_start_main", "generic_start_main", NULL};
    return !name || g_strv_contains(starters, name);
}

// glibc calls main and each thread's function through a pointer, just after its own _setjmp. That
// code has no frame pointer, and mostly no symbol. Only a stack of frame pointers ends in it.
static bool starts_thread(struct binary *binary, uint64_t address)
{
    uint8_t code[START_UP_BYTES];
    uint64_t end = address + 1, start = end - sizeof code, target;
    struct binary_symbol caller, callee;
    if (!binary_function_at(binary, address, &caller) || !may_start_thread(caller.name) ||
        binary_read(binary, start, code, sizeof code) < sizeof code ||
        arch.call_before(code + sizeof code - CALL_BYTES_LIMIT, end, &target) != CALL_INDIRECT)
        return false;
    for (uint64_t at = MAX(start + CALL_BYTES_LIMIT, caller.address); at < end; at++)
        if (arch.call_before(code + (at - start) - CALL_BYTES_LIMIT, at, &target) == CALL_DIRECT &&
            binary_function_at(binary, target, &callee) && g_strcmp0(callee.name, "_setjmp") == 0)
            return true;
    return false;
}

// A handler returns to the trampoline's first instruction, and so is looked up just before it.
// A thread in its system call is just after it.
static bool signal_rule(struct binary *binary, uint64_t address, struct rule *rule)
{
    for (uint64_t back = 0; arch.signal_registers && back <= SIGNAL_CODE_BYTES; back += 4) {
        uint8_t code[SIGNAL_CODE_BYTES];
        int offset =
            binary_read(binary, (address + 1) / 4 * 4 - back, code, sizeof code) == sizeof code
                ? arch.signal_registers(code)
                : 0;
        if (offset) {
            *rule = (struct rule){offset, .kind = RULE_SIGNAL, .flags = RULE_INTERRUPTS};
            return true;
        }
    }
    return false;
}

struct rule binary_rule(struct binary *binary, uint64_t address)
{
    GElf_Ehdr header;
    struct rule rule = {.kind = RULE_OPAQUE};
    if (!gelf_getehdr(binary_elf(binary), &header) || header.e_machine != arch.elf_machine)
        return rule;
    struct cfi *cfi = binary_cfi(binary);
    if (go_rule(binary_go(binary), address, &rule) || signal_rule(binary, address, &rule))
        return rule;
    if (cfi_rule(cfi, address, &rule)) {
        rule.flags |= starts_thread(binary, address) ? RULE_STARTS_THREAD : 0;
        return rule;
    }
    // Haskell code keeps a stack of its own in the heap, and the frame pointer points into that.
    if (binary_has_haskell(binary))
        return rule;
    if (!binary_go(binary) && cfi_debug_rule(cfi, binary_dwarf_fd(binary), address, &rule))
        return rule;
    if (is_entry_code(binary, address))
        return (struct rule){.kind = RULE_OUTERMOST};
    return RULE_FRAME_POINTER(RULE_ASSUMED);
}
