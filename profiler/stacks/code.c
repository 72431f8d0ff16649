#include "profiler/stacks/code.h"

#include "profiler/stacks/elf/cfi.h"
#include "profiler/stacks/elf/gopclntab.h"

#include <gelf.h>

#define FIRST_SLOTS 16
#define SPARSE_SLOTS 4096
#define SLOT_LIMIT (1 << 18) // 8 MiB; a cache that outgrows it starts afresh
// The start-up code at an ELF file's entry point is no longer than this.
#define ENTRY_BYTES 64
// glibc calls _setjmp no further than this before it calls main or a thread's function.
#define START_UP_BYTES 1024

static void reset_sites(struct code *code, size_t slots)
{
    code->sites = g_new0(struct site, slots);
    code->site_mask = slots - 1;
    code->site_count = 0;
}

struct code *code_new(enum code_kind kind, const char *path, struct binary *binary)
{
    struct code *code = g_new(struct code, 1);
    *code = (struct code){.kind = kind, .path = g_strdup(path), .binary = binary, .users = 1};
    reset_sites(code, FIRST_SLOTS);
    return code;
}

struct code *code_ref(struct code *code)
{
    code->users++;
    return code;
}

void code_unref(struct code *code)
{
    if (!code || --code->users > 0)
        return;
    binary_unref(code->binary);
    g_free(code->sites);
    g_free(code->path);
    g_free(code);
}

void code_forget(struct code *code)
{
    g_free(code->sites);
    reset_sites(code, FIRST_SLOTS);
    code->module_id = 0;
}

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
        *rule = (struct rule){frame_bytes + 8, -8, {SAVED_SAME}, RULE_GO, RULE_CLOBBERS};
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

static struct rule binary_rule(struct binary *binary, uint64_t address)
{
    GElf_Ehdr header;
    struct rule rule = {.kind = RULE_OPAQUE};
    if (!gelf_getehdr(binary_elf(binary), &header) || header.e_machine != arch.elf_machine)
        return rule;
    struct cfi *cfi = binary_cfi(binary);
    if (go_rule(binary_go(binary), address, &rule))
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

static struct rule rule_at(const struct code *code, uint64_t address)
{
    switch (code->kind) {
    case CODE_BINARY:
        return binary_rule(code->binary, address);
    case CODE_JIT:
        return RULE_FRAME_POINTER(RULE_JIT);
    case CODE_UNREADABLE:
        return RULE_FRAME_POINTER(RULE_ASSUMED);
    case CODE_PROBE: // probes stand at entries and returns, where a function has no frame
        return RULE_AT_ENTRY(RULE_ASSUMED);
    default:
        return (struct rule){.kind = RULE_OPAQUE};
    }
}

static void grow(struct code *code)
{
    g_autofree struct site *old = code->sites;
    size_t old_slots = code->site_mask + 1;
    reset_sites(code, MIN(2 * old_slots, SLOT_LIMIT));
    for (size_t i = 0; old_slots < SLOT_LIMIT && i < old_slots; i++) {
        if (old[i].rule.kind != RULE_UNSET) {
            *code_slot(code, old[i].address) = old[i];
            code->site_count++;
        }
    }
}

struct site *code_add_site(struct code *code, uint64_t address)
{
    // A collision costs a mispredicted branch, so a cache is kept sparse while that takes little.
    if (code->site_count * (code->site_mask < SPARSE_SLOTS ? 8 : 2) > code->site_mask)
        grow(code);
    struct site *site = code_slot(code, address);
    *site = (struct site){.address = address, .rule = rule_at(code, address)};
    code->site_count++;
    return site;
}
