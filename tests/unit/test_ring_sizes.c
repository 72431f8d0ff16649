#include "profiler/events/ring_sizes.h"

#define SAMPLE_BYTES ((size_t)33 << 10)

static void test_a_large_host_is_bounded(void)
{
    for (size_t cpus = 1; cpus <= 1024; cpus++) {
        size_t bytes[STREAM_COUNT], total = 0;
        ring_sizes_choose(bytes, SAMPLE_BYTES, 999, cpus);
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            g_assert_cmpuint(bytes[stream] & (bytes[stream] - 1), ==, 0);
            g_assert_cmpuint(bytes[stream], >=, ring_sizes_least(stream));
            total += cpus * bytes[stream];
        }
        g_assert_cmpuint(total >> 20, <=, cpus == 192 ? 264 : 352);
        if (cpus <= 256) // a round of the drain, with time to spare
            g_assert_cmpuint(bytes[STREAM_SAMPLES] / SAMPLE_BYTES, >=, 15);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ring-sizes/a-large-host-is-bounded", test_a_large_host_is_bounded);
    return g_test_run();
}
