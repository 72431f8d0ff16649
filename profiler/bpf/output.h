// How a program speaks to the recorder. An output is a perf event on each CPU, so what is emitted
// shares the rings, the time order and the count of losses with every other record. While nobody
// listens to an output, emitting to it does nothing.
#pragma once

#include "profiler/bpf/target.h"

#define OUTPUT(name)                                                                               \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);                                               \
        __uint(key_size, sizeof(int));                                                             \
        __uint(value_size, sizeof(int));                                                           \
    } name SEC(".maps")

// For the one variable of an object that the recorder may set.
#define PARAMETERS SEC(".data.parameters")

// For a listener on STREAM_SWITCHES, `event` begins with the `struct ids` of the target's thread
// that it is about, and the record is that thread's whichever one is running. On any other stream
// it is a sample of the running thread. Returns 0 if it was taken.
static __always_inline long emit(void *context, void *output, void *event, uint64_t size)
{
    return bpf_perf_event_output(context, output, BPF_F_CURRENT_CPU, event, size);
}
