// The input is a run of records, as a ring holds them, and is read in both layouts. Whatever a
// record points to must lie inside it, and its copy must decode to the same.
#include "profiler/events/perf_record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare_hits(const struct hit *a, const struct hit *b)
{
    g_assert_cmpmem(a->raw, a->raw_bytes, b->raw, b->raw_bytes);
    g_assert_cmpmem(a->capture.chain, a->capture.chain_length * sizeof(uint64_t), b->capture.chain,
                    b->capture.chain_length * sizeof(uint64_t));
    g_assert_cmpmem(a->capture.stack, a->capture.stack_bytes, b->capture.stack,
                    b->capture.stack_bytes);
    g_assert_true(a->capture.ip == b->capture.ip);
}

// Both buffers have exactly a record's size, so that ASan sees any access past it.
static void check_copy(const void *bytes, size_t size, uint64_t layout)
{
    g_autofree void *original = g_memdup2(bytes, size), *copy = g_malloc(size);
    struct record a, b;
    g_assert_true(record_decode(original, size, layout, &a));
    size_t copy_bytes = record_copy(copy, original, &a);
    g_assert_cmpuint(copy_bytes, <=, size);
    g_assert_true(record_decode(copy, copy_bytes, layout, &b));
    g_assert_true(a.type == b.type && a.id == b.id && a.time_ns == b.time_ns && a.tid == b.tid);
    if (a.type == RECORD_SAMPLE)
        compare_hits(&a.hit, &b.hit);
    else if (a.type == RECORD_MAPPING)
        g_assert_cmpstr(a.mapping.path, ==, b.mapping.path);
    else if (a.type == RECORD_EXEC || a.type == RECORD_RENAME)
        g_assert_cmpstr(a.task.name, ==, b.task.name);
}

static void read_ring(const uint8_t *ring, size_t size, uint64_t layout)
{
    struct record record;
    for (size_t at = 0; at < size && record_decode(ring + at, size - at, layout, &record);) {
        size_t record_bytes = ((const struct perf_event_header *)(ring + at))->size;
        check_copy(ring + at, record_bytes, layout);
        at += record_bytes;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *aligned = g_memdup2(data, size);
    read_ring(aligned, size, LAYOUT_LIGHT);
    read_ring(aligned, size, LAYOUT_FULL);
    return 0;
}
