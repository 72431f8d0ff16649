// Measures one run as a whole and in blocks of one length, so that it can be compared with another.
#pragma once

#include "analyzers/compare/difference.h"
#include "analyzers/mmu/curves.h"

// The kinds of time behind WAITS_LOCKS, and behind SYMBOLS_STALLS.
#define FIGURE_LOCK_KINDS (KIND_BIT(KIND_SPIN) | KIND_BIT(KIND_LOCK))
#define FIGURE_STALL_KINDS                                                                         \
    (KIND_BIT(KIND_FAULT) | KIND_BIT(KIND_ASSIST) | KIND_BIT(KIND_SWEEP) |                         \
     KIND_BIT(KIND_LOCAL_GC) | KIND_BIT(KIND_BACKGROUND) | FIGURE_LOCK_KINDS)

// A processor may run at half of its best clock, and loses up to a third to a busy sibling thread.
#define SPEED_RATIO 3

// Stands among KIND_BITs for the time in spikes, which is no thread's.
#define FIGURE_SPIKE_BIT KIND_BIT(KIND_COUNT)

// A process's part of a recording. What is left over after its last whole block is in no block.
struct run {
    struct analysis *analysis;
    int64_t block_ns; // positive
    // The set of spans in which one of its threads lacked a CPU while it used fewer than it has.
    GArray *starved;
    struct curve *curves[CURVE_CUSTOM]; // from curve_worst
};

// Borrows the analysis.
struct run run_begin(struct analysis *analysis, int64_t block_ns);
void run_clear(struct run *run);

struct figure {
    double whole; // NAN if it was not measured
    struct spread blocks;
    // For kinds of time and lengths of waits, the same without the run's starved time.
    struct spread unstarved;
    // For the time in spikes, the part in which a thread lost race after race for a lock.
    double raced;
};

// The MMU.
struct figure figure_of_curve(struct run run, enum curve_id id, int64_t window_ns);

// Seconds a second in which each kind was examined, added up over threads; once for all in a pause.
void figures_of_kinds(struct run run, struct figure figures[KIND_COUNT]);

// The CPU time that a hypervisor took from the program, in seconds a second.
struct figure figure_of_steal(struct run run);

enum wait_sort { WAITS_PAUSES, WAITS_LOCKS, WAITS_COUNT };
// The median, the 99th percentile and the greatest.
enum { FIGURE_QUANTILES = 3 };

// Lengths in ns. A block without such a wait has no value.
void figures_of_waits(struct run run, enum wait_sort sort, struct figure figures[FIGURE_QUANTILES]);

// Seconds a second in which there was a spike, and the length of the longest, which is 0 if there
// was none. The unstarved time also leaves out those that would be none on a faster machine.
void figures_of_spikes(struct run run, struct figure *time, struct figure *longest);

// The median and the 99th percentile of requests. A block in which none was timed has no value.
void figures_of_requests(struct run run, struct figure *median, struct figure *tail);

enum symbol_sort {
    SYMBOLS_CPU,    // self time on a CPU
    SYMBOLS_PAUSES, // self time in the attribution of pauses
    SYMBOLS_STALLS, // faults, the collector's work and locks, by the program's own calling function
    SYMBOLS_COUNT,
};

// Seconds a second. Returns a table from each symbol's name, which is the recording's, to a struct
// figure. `total` receives the figure of all symbols together.
GHashTable *figures_of_symbols(struct run run, enum symbol_sort sort, struct figure *total);
