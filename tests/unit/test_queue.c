// Records, as the kernel lays them out, through the queue.
#include "profiler/events/queue.h"

#define STACK_ROOM 32768

// A sample of the full layout, with `filled` bytes of stack that all equal the time's low byte.
static GArray *make_sample(int64_t time_ns, uint64_t filled)
{
    const uint64_t fields[] = {0 /* the header */, 77 /* id */,
                               0x1234 /* ip */,    UINT64_C(6) << 32 | 5,
                               (uint64_t)time_ns,  0 /* address */,
                               1 /* CPU */,        0 /* chain */,
                               4 /* raw */,        PERF_SAMPLE_REGS_ABI_NONE,
                               STACK_ROOM};
    GArray *words = g_array_new(false, true, sizeof(uint64_t));
    g_array_append_vals(words, fields, G_N_ELEMENTS(fields));
    g_array_set_size(words, words->len + STACK_ROOM / 8);
    memset(words->data + sizeof fields, (uint8_t)time_ns, filled);
    g_array_append_val(words, filled);
    struct perf_event_header header = {PERF_RECORD_SAMPLE, 0, (uint16_t)(words->len * 8)};
    memcpy(words->data, &header, sizeof header);
    return words;
}

static bool put(struct queue *queue, enum stream stream, int64_t time_ns, uint64_t filled)
{
    g_autoptr(GArray) words = make_sample(time_ns, filled);
    struct record record;
    g_assert_true(record_decode(words->data, (size_t)words->len * 8, LAYOUT_FULL, &record));
    return queue_put(queue, stream, words->data, &record);
}

static void log_record(void *log, G_GNUC_UNUSED enum stream stream, struct record *record)
{
    const struct capture *capture = &record->hit.capture;
    g_assert_cmpint(record->tid, ==, 6);
    for (size_t i = 0; i < capture->stack_bytes; i++)
        g_assert_cmpuint(capture->stack[i], ==, (uint8_t)record->time_ns);
    g_string_append_printf(log, "%d:%zu ", (int)record->time_ns, capture->stack_bytes);
}

static void log_gap(void *log, const struct gap *gap)
{
    g_string_append_printf(log, "gap%d ", (int)gap->span.start_ns);
}

static void assert_takes(struct queue *queue, int64_t horizon_ns, const char *want)
{
    g_autoptr(GString) log = g_string_new(NULL);
    queue_publish(queue, horizon_ns);
    g_assert_cmpint(queue_take(queue, &(struct feed_reader){log_record, log_gap, log}), ==,
                    horizon_ns);
    if (want)
        g_assert_cmpstr(log->str, ==, want);
}

static void test_time_order(void)
{
    struct queue *queue = queue_new(8 << 20);
    put(queue, STREAM_SAMPLES, 10, 100);
    put(queue, STREAM_SAMPLES, 40, STACK_ROOM);
    put(queue, STREAM_PROBES, 20, 0);
    queue_put_gap(queue, &(struct gap){STREAM_PROBES, {15, 60}, 3});
    assert_takes(queue, 30, "10:100 gap15 20:0 ");
    put(queue, STREAM_PROBES, 35, 7);
    assert_takes(queue, 50, "35:7 40:32768 ");
    queue_free(queue);
}

static void test_bound(void)
{
    const int limit_bytes = 8 << 20;
    struct queue *queue = queue_new(limit_bytes);
    int64_t count = 0;
    while (put(queue, STREAM_SAMPLES, count, 4096))
        count++;
    // Only the filled part of a stack takes room.
    g_assert_cmpint(count * 4096, >, limit_bytes / 2);
    g_assert_cmpint(count * 4096, <, limit_bytes);
    g_assert_false(put(queue, STREAM_SWITCH_STACKS, count, 8));
    g_assert_true(put(queue, STREAM_PROBES, count, 4096));

    assert_takes(queue, count + 1, NULL);
    g_assert_true(put(queue, STREAM_SWITCH_STACKS, count + 1, 4096));
    queue_free(queue);
}

static void test_deadline(void)
{
    struct queue *queue = queue_new(8 << 20);
    g_autoptr(GString) want = g_string_new(NULL), log = g_string_new(NULL);
    for (int i = 0; i < 500; i++) {
        put(queue, STREAM_PROBES, i / 5, 0);
        g_string_append_printf(want, "%d:0 ", i / 5);
    }
    queue_publish(queue, 100);

    int takes = 0;
    for (int64_t horizon_ns = 0; horizon_ns < 100; takes++) {
        horizon_ns = queue_take(queue, &(struct feed_reader){log_record, log_gap, log, 1});
        g_autofree char *next = g_strdup_printf("%d:", (int)horizon_ns);
        g_assert_true(horizon_ns == 100 || g_str_has_prefix(want->str + log->len, next));
    }
    g_assert_cmpint(takes, >, 1);
    g_assert_cmpstr(log->str, ==, want->str);
    queue_free(queue);
}

static void test_short_records(void)
{
    g_autoptr(GArray) words = make_sample(1, 8);
    struct perf_event_header *header = (struct perf_event_header *)words->data;
    struct record record;
    while ((header->size -= 8) > 0)
        g_assert_false(record_decode(header, header->size, LAYOUT_FULL, &record));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/queue/time-order", test_time_order);
    g_test_add_func("/queue/bound", test_bound);
    g_test_add_func("/queue/deadline", test_deadline);
    g_test_add_func("/queue/short-records", test_short_records);
    return g_test_run();
}
