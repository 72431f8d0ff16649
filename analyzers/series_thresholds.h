// The figures that decide what is said of memory, steal, phases and the knee. docs/memory.md and
// docs/knee.md list them for users.
#pragma once

#include "schema/span.h"

// Memory is slow while latency, net of any slowing of the CPU, is this many times the calm level,
// for this long. A shared host wanders by about 15% with nothing wrong.
#define SLOW_MEMORY_RATIO 1.3
#define SLOW_MEMORY_NS (800 * NS_PER_MS)
// It is a finding at this ratio and length, if the program used this many CPUs meanwhile.
#define MEMORY_FINDING_RATIO 1.5
#define MEMORY_FINDING_NS (2 * NS_PER_S)
#define AFFECTED_CPUS 0.05
// A verdict needs this much of the canary, and a calm level that DRAM could have.
#define LEAST_CANARY_NS (500 * NS_PER_MS)
#define MOST_CALM_LATENCY_NS 500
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
// A change is this many standard errors. analyzers/measures.c has the least size of each.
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
