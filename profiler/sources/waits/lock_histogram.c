#include "profiler/sources/waits/lock_histogram.h"

#include "profiler/sources/waits/report.h"

void lock_histogram_flush(struct lock_histogram *histogram, struct session *session,
                          const struct lock_tally *tally, int64_t now_ns)
{
    for (enum lock_kind kind = LOCK_KIND_NONE + 1; kind < LOCK_KIND_COUNT; kind++) {
        for (int i = 0; i < LOCK_BUCKETS; i++) {
            const struct lock_bucket *now = &tally->buckets[kind][i];
            struct lock_bucket *before = &histogram->written.buckets[kind][i];
            if (now->count == before->count)
                continue;
            const struct histogram_bucket row = {
                .start_ns = histogram->written_ns,
                .end_ns = now_ns,
                .low_ns = i ? INT64_C(1) << i : 0,
                .high_ns = i + 1 < LOCK_BUCKETS ? INT64_C(2) << i : INT64_MAX,
                .count = (int64_t)(now->count - before->count),
                .total_ns = (int64_t)(now->total_ns - before->total_ns),
                .source = SOURCE_KERNEL_LOCKS,
                .resource_id =
                    session_resource(session, RESOURCE_KERNEL_LOCK, lock_kind_name(kind))};
            writer_put(session_writer(session), TABLE_HISTOGRAM, &row);
            *before = *now;
        }
    }
    histogram->written_ns = now_ns;
}
