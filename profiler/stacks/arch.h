// What the recorder has to know of the processor that it runs on.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER_LIMIT 33

// A thread's user-mode registers, by DWARF number.
struct registers {
    uint64_t value[REGISTER_LIMIT];
    uint64_t known; // bit n is set if value[n] is
};

struct arch {
    int pc, sp, fp;           // DWARF numbers
    int call_arguments[6];    // the registers of a C call's first arguments
    int syscall_arguments[6]; // and of a system call's
    uint64_t perf_mask;       // for perf_event_attr.sample_regs_user
    const int *perf_order;    // the DWARF number of each register that the mask selects
    size_t perf_count;        // how many it selects
    const char *const *names; // by DWARF number, NULL-terminated
};

extern const struct arch arch;
