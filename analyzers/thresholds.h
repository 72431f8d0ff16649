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

// Pauses are a finding if one is this long, or if together they take this share of the time.
#define PAUSE_FINDING_NS (10 * NS_PER_MS)
#define PAUSE_FINDING_SHARE 0.05

// No kind of stall is a finding below this total.
#define STALL_FINDING_NS (20 * NS_PER_MS)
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

// Sampled CPU time gets a warning if it is this far from the kernel's account, by share and in all.
#define CPU_MISMATCH_SHARE 0.10
#define CPU_MISMATCH_NS (20 * NS_PER_MS)
// Cut stacks get a warning at this share of the samples, and this number.
#define CUT_STACKS_SHARE 0.05
#define CUT_STACKS_LEAST 10

// A condition that was not seen to hold is undecided unless this share of the time was examined.
#define CONDITION_COVERED_SHARE 0.5
