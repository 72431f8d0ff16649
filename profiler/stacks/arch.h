// What the recorder has to know of the processor that it runs on.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER_LIMIT 33
#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define CALLEE_SAVED_COUNT 6
#define CALL_BYTES_LIMIT 8 // no call instruction is longer

// A thread's user-mode registers, by DWARF number.
struct registers {
    uint64_t value[REGISTER_LIMIT];
    uint64_t known; // bit n is set if value[n] is
};

enum call_kind { CALL_NONE, CALL_DIRECT, CALL_INDIRECT };

struct arch {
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
    // What kind of call, if any, ends where `code` does, which is at `address`. Sets `target` for a
    // direct one.
    enum call_kind (*call_before)(const uint8_t code[CALL_BYTES_LIMIT], uint64_t address,
                                  uint64_t *target);
    // The slot that the PLT entry in `code`, at `address`, jumps through; 0 if it is no such entry.
    uint64_t (*plt_slot)(const uint8_t *code, size_t size, uint64_t address);
};

extern const struct arch arch;
