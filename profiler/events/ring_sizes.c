#include "profiler/events/ring_sizes.h"

#include "profiler/events/perf_record.h"

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

// The power of two at or above `bytes`.
static size_t round_up(size_t bytes)
{
    return (size_t)1 << g_bit_storage(bytes - 1);
}

size_t ring_sizes_least(enum stream stream)
{
    return stream_layout(stream) == LAYOUT_FULL ? 64 * KIB : 16 * KIB;
}

void ring_sizes_choose(size_t bytes[STREAM_COUNT], size_t sample_bytes, size_t rate_hz, size_t cpus)
{
    // Over all CPUs. Samples come from each CPU that is busy, while the budget holds the others to
    // a rate for the whole target.
    static const size_t limits[STREAM_COUNT] = {[STREAM_TASKS] = 32 * MIB,
                                                [STREAM_SWITCHES] = 64 * MIB,
                                                [STREAM_PROBES] = 64 * MIB,
                                                [STREAM_SAMPLES] = 128 * MIB,
                                                [STREAM_SWITCH_STACKS] = 64 * MIB};
    // The drain may have to wait for a CPU. Samples get 125 ms of room or more where that takes no
    // more than the usual size, and never less than 40 ms.
    const size_t usual = 4 * MIB, per_s = sample_bytes * rate_hz;
    bytes[STREAM_TASKS] = 512 * KIB;
    bytes[STREAM_SWITCHES] = 2 * MIB;
    bytes[STREAM_PROBES] = usual;
    bytes[STREAM_SAMPLES] = MAX(CLAMP(round_up(per_s / 8), 512 * KIB, usual), round_up(per_s / 25));
    bytes[STREAM_SWITCH_STACKS] = CLAMP(round_up(200 * sample_bytes), usual / 2, usual);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        while (bytes[stream] * cpus > limits[stream] && bytes[stream] > ring_sizes_least(stream))
            bytes[stream] /= 2;
}
