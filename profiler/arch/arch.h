// What the recorder has to know of the processor that it runs on.
//
// All code that differs by architecture is in a folder beside this file, and configure chooses one.
// Each has the same files: arch.c implements this header, and every other one begins by including
// the header that it implements. The kernel's side is in profiler/bpf/arch.h.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER_LIMIT 34
#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define CALL_BYTES_LIMIT 8 // no call instruction is longer
#define SIGNAL_CODE_BYTES 8

// What inner loops need is known when it is compiled.
//
// LINK_REGISTER is where a call leaves its return address, or -1 if it pushes that. Where there is
// one, a frame pointer may point anywhere in its frame, and so does not tell where the frame ends.
#ifdef __aarch64__
#define CALLEE_SAVED_COUNT 11
#define LINK_REGISTER 30

// A return address without the signature that pointer authentication may have put in its top bits.
static inline uint64_t arch_strip(uint64_t pc)
{
    register uint64_t link __asm__("x30") = pc;
    __asm__("hint #7" : "+r"(link)); // xpaclri, which older processors skip
    return link;
}

// Sends a line out of every cache, by the time that arch_fence returns.
static inline void arch_flush(const void *line)
{
    __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
}

static inline void arch_fence(void)
{
    __asm__ volatile("dsb sy; isb" : : : "memory");
}
#else
#define CALLEE_SAVED_COUNT 6
#define LINK_REGISTER (-1)

static inline uint64_t arch_strip(uint64_t pc)
{
    return pc;
}

static inline void arch_flush(const void *line)
{
    __builtin_ia32_clflush(line);
}

static inline void arch_fence(void)
{
    __builtin_ia32_mfence();
}
#endif

// A thread's user-mode registers, by DWARF number.
struct registers {
    uint64_t value[REGISTER_LIMIT];
    uint64_t known; // bit n is set if value[n] is
};

enum call_kind { CALL_NONE, CALL_DIRECT, CALL_INDIRECT };

struct arch {
    const char *name;         // as the manual spells it
    int pc, sp, fp;           // DWARF numbers
    int flags;                // where the condition flags are kept, beyond those
    int call_arguments[6];    // the registers of a C call's first arguments
    int syscall_arguments[6]; // and of a system call's
    uint64_t perf_mask;       // for perf_event_attr.sample_regs_user
    const int *perf_order;    // the DWARF number of each register that the mask selects
    size_t perf_count;        // how many it selects
    const int *saved_offsets; // where the kernel's pt_regs has each, in bytes, up to the pc
    const char *const *names; // by DWARF number, NULL-terminated

    int elf_machine;
    uint32_t relative_relocation;         // the type that adds the load bias to its addend
    int breakpoint_bytes;                 // how far a breakpoint moves the pc
    int register_count;                   // DWARF and libunwind number these alike, from 0
    int callee_saved[CALLEE_SAVED_COUNT]; // the frame pointer first
    // The instruction that makes a system call, if glibc's call frame information ends before the
    // one in clone. Else NULL.
    const char *undescribed_syscall;
    // What kind of call, if any, ends where `code` does, which is at `address`. Sets `target` for a
    // direct one.
    enum call_kind (*call_before)(const uint8_t code[CALL_BYTES_LIMIT], uint64_t address,
                                  uint64_t *target);
    // The slot that the PLT entry in `code`, at `address`, jumps through; 0 if it is no such entry.
    uint64_t (*plt_slot)(const uint8_t *code, size_t size, uint64_t address);
    // If `code` is the kernel's way back from a signal handler: how far above the stack pointer the
    // interrupted registers are, in DWARF's order. Else 0. NULL where call frame information says.
    int (*signal_registers)(const uint8_t code[SIGNAL_CODE_BYTES]);
};

extern const struct arch arch;
