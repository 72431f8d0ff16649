// The figures that decide what is reported. docs/verdict.md gives users the main ones.
#pragma once

#include "schema/span.h"

// Pauses, stalls and warnings

// A sampled curve has no window shorter than this many sample periods.
#define SAMPLED_WINDOW_PERIODS 50
// One sample that lands in a short stall makes it look a whole period long. So a sampled pause,
// sync phase or stall counts as long only if it lasts this many.
#define SAMPLED_STRETCH_PERIODS 5
// Pauses shorter than this many sample periods are pooled by cause.
#define POOLED_PAUSE_PERIODS 10
// A sync phase is long if it takes this time, and this share of its pause. Time for which lack of
// CPU held up the pause's work is left out of that.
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
// Nor are waits that nobody feels: see analyzers/timeline/backlog.h. A thread may wait this long
// for each time that it sleeps, and what it waits beyond that must add up to as much as a long
// pause.
#define WAKE_ALLOWANCE_NS (500 * NS_PER_US)
#define FELT_BACKLOG_NS PAUSE_FINDING_NS

// Sampled CPU time gets a warning if it is this far from the kernel's account, by share and in all.
#define CPU_MISMATCH_SHARE 0.10
#define CPU_MISMATCH_NS (20 * NS_PER_MS)
// Cut stacks get a warning at this share of the samples, and this number.
#define CUT_STACKS_SHARE 0.05
#define CUT_STACKS_LEAST 10

// A condition that was not seen to hold is undecided unless this share of the time was examined.
#define CONDITION_COVERED_SHARE 0.5
// The verdict tells of a gap that large too, and of any that has this share and this length in all.
// Sources are switched on one after another, and some only once a runtime has started.
#define GAP_SHARE 0.1
#define GAP_NS NS_PER_S

// Spikes

// A wait is a spike if it takes this long, and this many times what is usual.
#define SPIKE_LEAST_NS (20 * NS_PER_MS)
#define SPIKE_RATIO 10
// What is usual does not count against a wait that takes this share of the time watched.
#define FILLING_SHARE 0.25
// A wait that fills this share of a spike is the same stall, whatever its path says.
#define COINCIDENT_SHARE 0.8
// So many requests that are let go together are a pile.
#define PILE_LEAST 3
// Spikes that any shared machine may give are a finding if one is long enough for a person to
// notice, or if they take COMMON_STALL_FINDING_NS and the share of the time that moves a p99.
#define NOTICEABLE_NS (100 * NS_PER_MS)
#define TAIL_SHARE 0.01
// Requests are steadily slow if this many, and this share, take this long outside spikes.
#define STEADY_LEAST_COUNT 20
#define STEADY_LEAST_SHARE 0.1
#define STEADY_LEAST_NS (10 * NS_PER_MS)

// Homes

// A habit takes this many turns to show.
#define LEAST_TURNS 10
// A thread that mostly sleeps longer than this, and that no client wakes, runs a background job.
#define QUICK_SLEEP_NS (100 * NS_PER_MS)
// A thread is at one spot far more often than at another from this ratio up.
#define HOME_PRESENCE_RATIO 8
// Threads that only their own program feeds are waited for if they use this share of its CPU time.
#define SERVED_CPU_SHARE 0.1

// Samples in a row under one function are one turn if chance would make so few such runs in the
// whole recording.
#define LONG_RUN_CHANCE 0.01
// Less will do where they fill the time between two sleeps, in a thread that was idle for this
// share of the time beside that.
#define LONE_RUN_CHANCE 0.05
#define SPARE_TIME_SHARE 0.6
// If this share of its other samples have the function too, that time must be worth so many turns.
#define USUAL_FUNCTION_SHARE 0.75
#define LONE_STRETCH_TURNS 50

// Several processes

// A process or a pool is another's peer if it has this share of its CPU time.
#define PEER_SHARE 0.1
// A process is one of its pool's lasting ones if it has this share of the longest life there.
#define LASTING_SHARE 0.9
// A pool that is no peer of the main one is a brief helper if it lives less than this share as
// long.
#define BRIEF_SHARE 0.5

// Convoys

// An episode lasts this long, and half as long without its lulls. In it, waiting takes this share
// of the waiters' time that is not idle, and keeps this many threads waiting on average.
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
// So does one of whose waiting less than the first share is felt (analyzers/timeline/backlog.h).
#define CONVOY_FELT_SHARE 0.5
#define UNFELT_WAITING_SHARE 0.75
// Sleeps that are known only from samples need this many of those for each episode.
#define EPISODE_LEAST_SAMPLES 10
// A thread is among a lock's waiters if it waits this share of the time that the worst off does.
#define WAITER_LEAST_SHARE 0.02
// A lock changes hands if waiters are seen to leave it for other code this often.
#define LEAST_DEPARTURES 2
// A holder is said to have been off the CPU if it was for this share of the time held.
#define HOLDER_OFF_CPU_SHARE 0.3
// Holders are only likely if more of their stacks' samples than this went to other locks.
#define HOLDER_OTHER_LOCKS_SHARE 0.1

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

// Memory, steal, phases and the knee

// Memory is slow while latency, net of any slowing of the CPU, is this many times the calm level,
// for this long. A shared host wanders by about 15% with nothing wrong.
#define SLOW_MEMORY_RATIO 1.3
#define SLOW_MEMORY_NS (800 * NS_PER_MS)
// It is a finding at this ratio and length, if the program used this many CPUs meanwhile.
#define MEMORY_FINDING_RATIO 1.5
#define MEMORY_FINDING_NS (2 * NS_PER_S)
#define AFFECTED_CPUS 0.05
// A verdict needs this much of the canary.
#define LEAST_CANARY_NS (500 * NS_PER_MS)
// An episode is compared with the calm time within this of it, or within its own length.
#define NEARBY_CALM_NS (60 * NS_PER_S)
// Traffic has risen if it did so by this ratio and this many bytes a second.
#define TRAFFIC_RISE_RATIO 1.2
#define TRAFFIC_RISE_BYTES 1e9
// The program's share of that rise is all of it from here up, and none of it from here down.
#define SELF_TRAFFIC_SHARE 0.7
#define NEIGHBOUR_TRAFFIC_SHARE 0.2

// Steal is a finding at this share of the CPU time that the machine wanted, for this long.
#define STEAL_SHARE 0.25
#define STEAL_NS (3 * NS_PER_S)
// A mostly idle machine is late to wake, which is booked as steal: it counts as wanting this much.
#define STEAL_LEAST_CPUS 0.8

// A phase lasts this long, or this long if only the machine around the program changed.
#define PHASE_NS (400 * NS_PER_MS)
#define OUTER_PHASE_NS (3 * NS_PER_S)
// A change is this many standard errors. analyzers/series/measures.c has the least size of each.
#define PHASE_SCORE 6
// Beyond this many and one more for each minute, up to the second figure, they are a rhythm and not
// phases, and the least length is doubled.
#define MOST_PHASES 12
#define MOST_PHASES_EVER 50

// A knee has this many loads below it. Above it CPU is this many times what their line gives, by
// this many standard errors.
#define KNEE_LOADS_BELOW 3
#define KNEE_RATIO 1.3
#define KNEE_SCORE 3.5
// Measured CPU must also exceed the line by this percentage of a core.
#define KNEE_LEAST_PERCENT 15
// Connections count as load if below the knee they were seen for this long, and CPU rose with them
// by this percentage of a core.
#define KNEE_CONNECTIONS_NS NS_PER_S
#define KNEE_CONNECTIONS_PERCENT 1
