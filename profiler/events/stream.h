// Each stream of records has rings of its own, so that overload loses stacks and not the timeline.
#pragma once

#include "profiler/events/record.h"

enum stream {
    STREAM_TASKS,         // forks, exits, execs and mappings
    STREAM_SWITCHES,      // switch records and wake-ups; its hits have no registers or stack
    STREAM_PROBES,        // probe hits: a loss here is a loss of pauses
    STREAM_SAMPLES,       // clock samples
    STREAM_SWITCH_STACKS, // stacks at switch-out, and whatever else is frequent and can be spared
    STREAM_COUNT,
};

static inline uint64_t stream_layout(enum stream stream)
{
    return stream <= STREAM_SWITCHES ? LAYOUT_LIGHT : LAYOUT_FULL;
}
