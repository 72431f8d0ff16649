// Tells from a sample's machine code whether its thread is waiting, and on what. It needs no names.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

struct spin {
    enum wait wait;
    uint64_t address; // as in sample.address
    uint64_t word;    // what the thread reads or sleeps on; 0 if unknown
    uint8_t word_bytes;
    bool is_queued; // it only reads the word, so any write to that hands the lock over
};

// What has been learnt of one process's code.
struct spins;

// Borrows the disassembly.
struct spins *spins_new(struct disassembly *disassembly);
void spins_free(struct spins *spins);

// Code that has not been seen to wait is looked at ever more seldom, so that this takes well under
// a microsecond for most samples, and some tens for one that waits.
struct spin spins_judge(struct spins *spins, const struct capture *capture,
                        const struct trace *trace);
