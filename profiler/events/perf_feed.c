#include "profiler/events/perf_feed.h"

#include "profiler/events/perf_events.h"

static struct subscription *subscribe(struct feed *feed, const struct feed_request *request,
                                      GError **error)
{
    struct perf_events events;
    if (!feed_offers(feed, &request->hook, error) ||
        !perf_events_open(&events, ((struct ring_feed *)feed)->drain, request, NULL, error))
        return NULL;
    return g_memdup2(&events, sizeof events);
}

struct feed *perf_feed_new(size_t sample_bytes, size_t rate_hz, GError **error)
{
    static const struct feed_class class = {.subscribe = subscribe,
                                            .enable = ring_feed_enable,
                                            .unsubscribe = ring_feed_unsubscribe,
                                            .take = ring_feed_take,
                                            .stop = ring_feed_stop,
                                            .misses_a_cpu = ring_feed_misses_a_cpu,
                                            .learn_stack_end = ring_feed_learn_stack_end,
                                            .free = ring_feed_free};
    struct ring_feed self = {{&class, "perf"}};
    if (!ring_feed_start(&self, &(struct drain_options){sample_bytes, rate_hz}, error))
        return NULL;
    return g_memdup2(&self, sizeof self);
}
