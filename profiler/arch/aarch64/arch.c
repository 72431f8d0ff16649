#include "profiler/arch/arch.h"

#include <elf.h>
#include <string.h>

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

// The encodings are those of the Arm Architecture Reference Manual, part C4.
#define BTI_C 0xd503245f
#define LOAD_SIGRETURN_NUMBER 0xd2801168 // mov x8, #139
#define SUPERVISOR_CALL 0xd4000001       // svc #0

static uint32_t word_at(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return word;
}

static uint64_t sign_extended(uint64_t value, int bits)
{
    return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

static enum call_kind call_before(const uint8_t code[CALL_BYTES_LIMIT], uint64_t address,
                                  uint64_t *target)
{
    uint32_t word = word_at(code + CALL_BYTES_LIMIT - 4);
    if (address % 4)
        return CALL_NONE;
    if ((word & 0xfc000000) == 0x94000000) { // bl
        *target = address - 4 + 4 * sign_extended(word, 26);
        return CALL_DIRECT;
    }
    // blr, or one of its forms that authenticate the pointer.
    return (word & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE;
}

// adrp x16, page; ldr x17, [x16, #offset]
static uint64_t plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= 4 && word_at(code) == BTI_C ? 4 : 0;
    if (at + 8 > size)
        return 0;
    uint32_t page = word_at(code + at), load = word_at(code + at + 4);
    if ((page & 0x9f00001f) != (0x90000000 | X16) ||
        (load & 0xffc003ff) != (0xf9400000 | X16 << 5 | X17))
        return 0;
    uint64_t pages = sign_extended((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
    return (((address + at) >> 12) + pages) * 4096 + (uint64_t)(load >> 10 & 0xfff) * 8;
}

// The kernel gives its trampoline no call frame information: see
// arch/arm64/kernel/vdso/sigreturn.S. Its struct rt_sigframe has a siginfo_t, and then a ucontext_t
// whose registers are 184 bytes in.
static int signal_registers(const uint8_t code[SIGNAL_CODE_BYTES])
{
    bool is_trampoline =
        word_at(code) == LOAD_SIGRETURN_NUMBER && word_at(code + 4) == SUPERVISOR_CALL;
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
