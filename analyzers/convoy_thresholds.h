// The figures that decide what is a convoy. docs/convoys.md lists them for users.
#pragma once

#include "schema/span.h"

// An episode lasts this long. In it, waiting takes this share of the waiters' time that is not
// idle, and keeps this many threads waiting on average.
#define EPISODE_LEAST_NS (100 * NS_PER_MS)
#define EPISODE_WAITING_SHARE 0.20
#define EPISODE_LEAST_WAITERS 0.10
// Episodes are dated in steps of this length, and go on through a lull of this length.
#define EPISODE_STEP_NS (10 * NS_PER_MS)
#define EPISODE_LULL_NS (200 * NS_PER_MS)
// A sleeping lock that is handed over only now and then, as between the stages of a parallel sort,
// needs a greater share: below so many sleeps, and below a tenth of that.
#define FEW_SLEEPS 200
#define FEW_SLEEPS_SHARE 0.45
#define VERY_FEW_SLEEPS_SHARE 0.60
// A thread is among a lock's waiters if it waits this share of the time that the worst off does.
#define WAITER_LEAST_SHARE 0.02
// A lock changes hands if waiters are seen to leave it for other code this often.
#define LEAST_DEPARTURES 2
// A holder is said to have been off the CPU if it was for this share of the time held.
#define HOLDER_OFF_CPU_SHARE 0.3

// The CPU time that samples miss in a thread that yields counts as waiting, up to this many times
// the samples of its yields: with and without samples in the kernel.
#define YIELD_FACTOR_LIMIT 2
#define UNSAMPLED_YIELD_FACTOR_LIMIT 24
// Where such threads queue for CPUs, a yield stands for up to this many times as long in the queue.
#define YIELD_QUEUED_LIMIT 3

// A figure grows if this share of the pairs of slices are in rising order, if it ends this many
// times higher than it began, and if no one step makes this share of the rise.
#define GROWTH_SLICES 8
#define GROWTH_RISING_SHARE 0.89
#define GROWTH_RATIO 2.0
#define GROWTH_STEP_SHARE 0.7
#define GROWTH_LEAST_NS (400 * NS_PER_MS)
// The slices begin once this share of a convoy's waste has been seen.
#define GROWTH_ONSET_SHARE 0.005

// Spinning of unknown cause is mentioned at this share of the CPU time, and this total.
#define UNKNOWN_SPIN_SHARE 0.05
#define UNKNOWN_SPIN_NS (20 * NS_PER_MS)
