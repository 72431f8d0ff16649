#include "profiler/arch/arch.h"

#include <elf.h>
#include <string.h>
#include <sys/user.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { RFLAGS = RIP + 1 }; // its DWARF number is too large for a set of registers

static const int perf_order[] = {RAX,    RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP,
                                 RFLAGS, R8,  R9,  R10, R11, R12, R13, R14, R15};

// The kernel saves them in the order in which ptrace gives them.
#define SAVED(name) offsetof(struct user_regs_struct, name)
static const int saved_offsets[] = {SAVED(rax), SAVED(rdx), SAVED(rcx), SAVED(rbx), SAVED(rsi),
                                    SAVED(rdi), SAVED(rbp), SAVED(rsp), SAVED(r8),  SAVED(r9),
                                    SAVED(r10), SAVED(r11), SAVED(r12), SAVED(r13), SAVED(r14),
                                    SAVED(r15), SAVED(rip)};

static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
                                    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip", NULL};

static uint64_t displaced(uint64_t address, const uint8_t *displacement)
{
    int32_t value;
    memcpy(&value, displacement, sizeof value);
    return address + (uint64_t)(int64_t)value;
}

// The length of an instruction of one opcode byte, given its ModRM byte and the byte after that.
static int length_with_operand(uint8_t modrm, uint8_t sib)
{
    int mod = modrm >> 6, rm = modrm & 7;
    if (mod == 3)
        return 2;
    int length = rm == 4 ? 3 : 2;
    if (mod == 1)
        return length + 1;
    bool has_no_base = (rm == 4 ? sib & 7 : rm) == 5;
    return mod == 2 || has_no_base ? length + 4 : length;
}

// Instructions cannot be decoded backwards, so this says only that the bytes could be a call.
static enum call_kind call_before(const uint8_t code[CALL_BYTES_LIMIT], uint64_t address,
                                  uint64_t *target)
{
    const uint8_t *end = code + CALL_BYTES_LIMIT;
    if (end[-5] == 0xe8) {
        *target = displaced(address, end - 4);
        return CALL_DIRECT;
    }
    for (int length = 2; length <= 7; length++) {
        const uint8_t *call = end - length;
        if (call[0] == 0xff && (call[1] & 0x38) == 0x10 &&
            length_with_operand(call[1], length > 2 ? call[2] : 0) == length)
            return CALL_INDIRECT;
    }
    return CALL_NONE;
}

static uint64_t plt_slot(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = size >= 4 && memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; // endbr64
    if (at < size && code[at] == 0xf2)                                         // bnd
        at++;
    if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25) // jmp *slot(%rip)
        return 0;
    return displaced(address + at + 6, code + at + 2);
}

const struct arch arch = {
    .name = "x86-64",
    .pc = RIP,
    .sp = RSP,
    .fp = RBP,
    .flags = RFLAGS,
    .call_arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .syscall_arguments = {RDI, RSI, RDX, R10, R8, R9},
    .perf_mask = 0xff03ff, // the kernel refuses the segment registers in between
    .perf_order = perf_order,
    .perf_count = sizeof perf_order / sizeof *perf_order,
    .saved_offsets = saved_offsets,
    .names = names,
    .elf_machine = EM_X86_64,
    .relative_relocation = R_X86_64_RELATIVE,
    .breakpoint_bytes = 1,
    .register_count = RIP + 1,
    .callee_saved = {RBP, RBX, R12, R13, R14, R15},
    .undescribed_syscall = "\x0f\x05",
    .call_before = call_before,
    .plt_slot = plt_slot,
};
