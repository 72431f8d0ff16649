#include "analyzers/convoys/rise.h"

struct span rise_slice(struct span span, size_t index)
{
    int64_t length_ns = span_length(span) / GROWTH_SLICES;
    return (struct span){span.start_ns + (int64_t)index * length_ns,
                         span.start_ns + (int64_t)(index + 1) * length_ns};
}

bool rise_test(const double slices[GROWTH_SLICES], struct span span, struct rise *rise)
{
    int pairs = 0, rising = 0;
    for (size_t i = 0; i < GROWTH_SLICES; i++)
        for (size_t later = i + 1; later < GROWTH_SLICES; later++, pairs++)
            rising += slices[later] > slices[i];

    // A step that falls inside a slice shows as two, so the rise is also taken across each slice.
    double step = 0, gain = slices[GROWTH_SLICES - 1] - slices[0];
    for (size_t i = 0; i + 2 < GROWTH_SLICES; i++)
        step = MAX(step, slices[i + 2] - slices[i]);

    *rise = (struct rise){span, (slices[0] + slices[1]) / 2,
                          (slices[GROWTH_SLICES - 2] + slices[GROWTH_SLICES - 1]) / 2};
    return span_length(span) >= GROWTH_LEAST_NS && rising >= GROWTH_RISING_SHARE * pairs &&
           rise->last >= GROWTH_RATIO * rise->first && step <= GROWTH_STEP_SHARE * gain;
}
