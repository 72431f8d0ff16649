#include "profiler/arch/arch.h"

#include "profiler/arch/aarch64/encoding.h"

#include <elf.h>

enum { X0, X1, X2, X3, X4, X5, X16 = 16, X17, X19 = 19, X29 = 29, X30, SP, PC };
// perf does not sample it, so only a probe knows it.
enum { PSTATE = PC + 1 };

// perf and the kernel's pt_regs both have the registers in DWARF's order.
#define EIGHT(first, step)                                                                         \
    (first) * (step), ((first) + 1) * (step), ((first) + 2) * (step), ((first) + 3) * (step),      \
        ((first) + 4) * (step), ((first) + 5) * (step), ((first) + 6) * (step),                    \
        ((first) + 7) * (step)
#define ALL(step) EIGHT(0, step), EIGHT(8, step), EIGHT(16, step), EIGHT(24, step), (PC * (step))
static const int perf_order[] = {ALL(1)};
static const int saved_offsets[] = {ALL(8), PSTATE * 8};

static const char *const names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",
                                    "x9",  "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                                    "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26",
                                    "x27", "x28", "x29", "x30", "sp",  "pc",  NULL};

#define LOAD_SIGRETURN_NUMBER 0xd2801168 // mov x8, #139

static enum call_kind call_before(const uint8_t code[CALL_BYTES_LIMIT], uint64_t address,
                                  uint64_t *target)
{
    uint32_t word = a64_word(code + CALL_BYTES_LIMIT - INSTRUCTION_BYTES);
    if (address % INSTRUCTION_BYTES)
        return CALL_NONE;
    if (!a64_is_bl(word))
        return a64_is_blr(word) ? CALL_INDIRECT : CALL_NONE;
    *target = a64_branch_target(word, address - INSTRUCTION_BYTES);
    return CALL_DIRECT;
}

// adrp x16, page; ldr x17, [x16, #offset]
static uint64_t plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= INSTRUCTION_BYTES && a64_word(code) == BTI_C ? INSTRUCTION_BYTES : 0;
    if (at + INSTRUCTION_BYTES + INSTRUCTION_BYTES > size)
        return 0;
    uint32_t page = a64_word(code + at), load = a64_word(code + at + INSTRUCTION_BYTES);
    if (!a64_is_adrp(page) || a64_rd(page) != X16 || !a64_loads_word(load) || a64_rn(load) != X16 ||
        a64_rd(load) != X17)
        return 0;
    return a64_address(page, address + at) + a64_field(load, 10, 12) * sizeof address;
}

// The kernel gives its trampoline no call frame information: see
// arch/arm64/kernel/vdso/sigreturn.S. Its struct rt_sigframe has a siginfo_t, and then a ucontext_t
// whose registers are 184 bytes in.
static int signal_registers(const uint8_t code[SIGNAL_CODE_BYTES])
{
    bool is_trampoline =
        a64_word(code) == LOAD_SIGRETURN_NUMBER && a64_word(code + 4) == SUPERVISOR_CALL;
    return is_trampoline ? 128 + 184 : 0;
}

const struct arch arch = {
    .name = "arm64",
    .pc = PC,
    .sp = SP,
    .fp = X29,
    .flags = PSTATE,
    .call_arguments = {X0, X1, X2, X3, X4, X5},
    .syscall_arguments = {X0, X1, X2, X3, X4, X5},
    .perf_mask = REGISTER_BIT(PC + 1) - 1,
    .perf_order = perf_order,
    .perf_count = sizeof perf_order / sizeof *perf_order,
    .saved_offsets = saved_offsets,
    .names = names,
    .elf_machine = EM_AARCH64,
    .relative_relocation = R_AARCH64_RELATIVE,
    .breakpoint_bytes = 0,
    .register_count = PC + 1,
    .callee_saved = {X29, X19, 20, 21, 22, 23, 24, 25, 26, 27, 28},
    .call_before = call_before,
    .plt_slot = plt_slot,
    .signal_registers = signal_registers,
};
