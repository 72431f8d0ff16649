#include "profiler/stacks/arch.h"

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };

static const int perf_order[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP,
                                 R8,  R9,  R10, R11, R12, R13, R14, R15};

static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
                                    "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip", NULL};

const struct arch arch = {
    .pc = RIP,
    .sp = RSP,
    .fp = RBP,
    .call_arguments = {RDI, RSI, RDX, RCX, R8, R9},
    .syscall_arguments = {RDI, RSI, RDX, R10, R8, R9},
    .perf_mask = 0xff01ff, // the kernel refuses the segment registers in between
    .perf_order = perf_order,
    .perf_count = sizeof perf_order / sizeof *perf_order,
    .names = names,
};
