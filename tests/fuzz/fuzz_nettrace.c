// The input is an EventPipe stream. It must give the same events and suspensions whether it comes
// at once or in small pieces.
#include "profiler/runtimes/dotnet/suspensions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct reading {
    struct suspensions suspensions;
    uint64_t digest;
};

static void mix(struct reading *reading, uint64_t value)
{
    reading->digest = (uint64_t)(((unsigned __int128)reading->digest * 31 + value) % INT64_MAX);
}

static void take_event(void *data, const struct nettrace_event *event)
{
    struct reading *reading = data;
    mix(reading, event->id);
    mix(reading, event->tid);
    mix(reading, event->time_ns);
    mix(reading, event->dropped);
    struct suspension ended;
    if (suspensions_take(&reading->suspensions, event, &ended)) {
        mix(reading, ended.end_ns - ended.start_ns);
        mix(reading, g_str_hash(ended.cause));
    }
}

static uint64_t digest_of(const uint8_t *data, size_t size, size_t piece_bytes)
{
    struct reading reading = {0};
    struct nettrace *nettrace = nettrace_new(take_event, &reading);
    g_autoptr(GError) error = NULL;
    bool is_sound = true;
    for (size_t at = 0; is_sound && at < size; at += piece_bytes)
        is_sound = nettrace_feed(nettrace, data + at, MIN(piece_bytes, size - at), &error);
    g_assert_true(is_sound == !error);
    nettrace_flush(nettrace);
    mix(&reading, is_sound);
    mix(&reading, nettrace_is_complete(nettrace));
    mix(&reading, nettrace_start_ns(nettrace));
    nettrace_free(nettrace);
    return reading.digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_assert_cmpuint(digest_of(data, size, size), ==, digest_of(data, size, 1 + size % 61));
    return 0;
}
