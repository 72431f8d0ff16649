// Which slow requests get a message. Each class of lengths has an allowance of its own, so that a
// flood never crowds out a longer request. Pure.
#pragma once

#include "profiler/bpf/requests/messages.h"
#include "profiler/bpf/waits/limits.h"

#define GATE_PERIOD_NS 40000000ULL
#define GATE_BURST 256
#define GATE_MEMORY_NS 250000000ULL

// CPUs share it without a lock: a race only lets one more through.
struct gate {
    __u64 due_ns;
    __u64 longest_ns, longest_at_ns; // of those that passed lately
    __u32 refused;                   // since the allowance last let one pass
};

static inline __u32 slow_class_of(__u64 length_ns)
{
    return lesser(floor_log2(length_ns >> SLOW_SHIFT), SLOW_CLASSES - 1);
}

// When the allowance is spent, one passes all the same if it is clearly the longest of late.
static inline bool gate_admits(struct gate *gate, __u64 length_ns, __u64 now_ns)
{
    bool is_longest = excess(now_ns, gate->longest_at_ns) > GATE_MEMORY_NS ||
                      length_ns > gate->longest_ns + gate->longest_ns / 32;
    if (is_longest) {
        gate->longest_ns = length_ns;
        gate->longest_at_ns = now_ns;
    }
    return rate_admits(&gate->due_ns, now_ns, GATE_PERIOD_NS, GATE_BURST) || is_longest;
}

// Likewise, but returns how many it stands for, or 0. One that passes only as the longest is no
// fair sample of the rest, and stands for itself.
static inline __u32 gate_weighs(struct gate *gate, __u64 length_ns, __u64 now_ns)
{
    __u64 due_ns = gate->due_ns;
    __u32 refused = gate->refused;
    if (!gate_admits(gate, length_ns, now_ns)) {
        gate->refused = refused + 1;
        return 0;
    }
    if (gate->due_ns == due_ns)
        return 1;
    gate->refused = 0;
    return refused + 1;
}
