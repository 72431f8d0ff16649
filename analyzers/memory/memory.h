// Whether memory was slow, when, and through whose traffic. memory.c and blame.c have the rules.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/memory/blame.h"
#include "analyzers/tally.h"

// The best evidence of traffic, or else of latency, that the recording has.
enum memory_source { MEMORY_NONE, MEMORY_CANARY, MEMORY_CORE, MEMORY_UNCORE };
extern const char *const memory_source_names[], *const memory_verdict_names[];

struct memory {
    enum memory_source source;
    enum memory_verdict verdict; // of the episodes that last longest together
    const char *why_unknown;     // a code, for VERDICT_UNKNOWN; else NULL
    const char *why_unexamined;  // the same, but NULL if it is unknown only for a gap
    double gap_share;            // of the time that the canary missed: see findings.h
    double calm_latency_ns;      // NAN without a canary, or if latency was high throughout
    GArray *calm;     // the set of spans, in the whole file, with a canary and no episode
    GArray *episodes; // struct memory_episode that touch the range, worst first
};

const struct memory *memory_of(struct analysis *analysis);

// Means over a span; NAN for what the recording cannot tell. The traffic is the memory controllers'
// if there is any, and else the estimate of the program's own.
double memory_latency_ns(struct analysis *analysis, struct span span);
double memory_bytes_per_s(struct analysis *analysis, struct span span);

// The bytes that the process's sampled last-level misses stand for, by stack id.
struct tally *memory_traffic_by_stack(const struct analysis *analysis, struct span span);

// The program's part of the CPU time that a hypervisor stole: it bears the machine's loss in
// proportion to its use of the machine. 0 if steal was not recorded.
double memory_stolen_ns(struct analysis *analysis, struct span span);

// The episodes of CPU steal (struct span), clipped to the range, with the most time stolen first.
GArray *memory_steal_episodes(struct analysis *analysis);

// Adds the findings `memory` and `steal`.
void memory_find(struct analysis *analysis, struct findings *findings);
