// The figures that decide what is reported. docs/analysis.md lists them for users.
#pragma once

#include "schema/span.h"

// A sampled curve has no window shorter than this many sample periods.
#define SAMPLED_WINDOW_PERIODS 50
// Pauses shorter than this many sample periods are pooled by cause.
#define POOLED_PAUSE_PERIODS 10
// A sync phase is long if it takes this time, and this share of its pause.
#define LONG_SYNC_NS (5 * NS_PER_MS)
#define LONG_SYNC_SHARE 0.5
// A pause was prolonged by lack of CPU if that held it up for this long.
#define STARVED_PAUSE_NS NS_PER_MS
// A thread is a bystander in a function if it is there at least this often outside pauses, for each
// time inside them. It may get far more CPU while the others are stopped, so the bar is lower for
// the program's own functions, which a collector does not run.
#define BYSTANDER_RATIO 0.5
#define BYSTANDER_OWN_RATIO 0.1

// Pauses are a finding if one is this long, or if together they take this share of the time.
#define PAUSE_FINDING_NS (10 * NS_PER_MS)
#define PAUSE_FINDING_SHARE 0.05

// No kind of stall is a finding below this total.
#define STALL_FINDING_NS (20 * NS_PER_MS)
// But the collector's work is one if it holds a thread this long without a break, as a pause is.
#define STALL_UNBROKEN_NS PAUSE_FINDING_NS
// Assists, sweeping, a thread's own collections and throttling are a finding at this share of the
// time for which threads wanted to run, or at this share of one thread's worst burst window.
#define STALL_FINDING_SHARE 0.05
#define STALL_BURST_SHARE 0.5
#define STALL_BURST_WINDOW_NS (50 * NS_PER_MS)
// Every program faults its memory in as it starts, and waits for a CPU now and then, so those two
// need a greater total and a greater share.
#define COMMON_STALL_FINDING_NS (50 * NS_PER_MS)
#define FAULT_FINDING_SHARE 0.10
#define RUNQUEUE_FINDING_SHARE 0.20
// A program that hardly runs misses a great share of very little, so it must also be this share of
// the wall time.
#define RUNQUEUE_WALL_SHARE 0.02
// Even an idle CPU takes time to wake, so a shorter wait is not held against other programs.
#define WAKE_LATENCY_NS (200 * NS_PER_US)

// Sampled CPU time gets a warning if it is this far from the kernel's account, by share and in all.
#define CPU_MISMATCH_SHARE 0.10
#define CPU_MISMATCH_NS (20 * NS_PER_MS)
// Cut stacks get a warning at this share of the samples, and this number.
#define CUT_STACKS_SHARE 0.05
#define CUT_STACKS_LEAST 10

// A condition that was not seen to hold is undecided unless this share of the time was examined.
#define CONDITION_COVERED_SHARE 0.5
