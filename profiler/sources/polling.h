// What the sources of series share: a pace that bounds their cost, and the writing of readings.
#pragma once

#include "profiler/host/clock.h"
#include "schema/series_names.h"
#include "schema/writer.h"

#define POLL_PERIOD_NS (100 * NS_PER_MS)

// When to poll next after a poll that began at `began_ns` and took `cpu_ns`, so that polling takes
// no more than 0.5% of a core however many threads, processes or sockets there are.
static inline int64_t polling_due_ns(int64_t began_ns, int64_t cpu_ns)
{
    return began_ns + 200 * cpu_ns;
}

// For polls that date events, and may take one part in `factor` of a core. What they left unused in
// the last second is kept, so that one slow poll leaves no gap. `due_ns` is the previous result.
static inline int64_t polling_due_with_reserve_ns(int64_t due_ns, int64_t began_ns, int64_t cpu_ns,
                                                  int factor)
{
    return MAX(due_ns, began_ns - NS_PER_S) + factor * cpu_ns;
}

static inline int64_t polling_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

// Writes a reading of `series`, and before its first one the series itself, whose id it fills in.
static inline void polling_put(struct writer *writer, struct series *series, struct reading reading)
{
    if (!series->id) {
        series->id = writer_new_id(writer, TABLE_SERIES);
        writer_put(writer, TABLE_SERIES, series);
    }
    reading.series_id = series->id;
    writer_put(writer, TABLE_READING, &reading);
}

// The same, for what is not a hardware counter.
static inline void polling_put_value(struct writer *writer, struct series *series, int64_t time_ns,
                                     double value)
{
    polling_put(writer, series, (struct reading){0, time_ns, value, NONE, NONE});
}
