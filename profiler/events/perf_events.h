// What the perf feed and the BPF feed share: a hook as perf events that write to the drain's rings.
#pragma once

#include "profiler/events/drain.h"

// Such a feed's own struct begins with this.
struct ring_feed {
    struct feed feed;
    struct drain *drain;
};

// And its subscriptions with this.
struct perf_events {
    struct subscription subscription;
    GArray *descriptors;
};

// What else to do with each event before it comes on. On failure it sets errno.
struct perf_setup {
    bool (*call)(int fd, int cpu, void *data);
    void *data;
};

// Opens an event on each CPU: for the machine, or inherited on every thread of the request's
// processes. `setup` may be NULL.
bool perf_events_open(struct perf_events *events, struct drain *drain,
                      const struct feed_request *request, const struct perf_setup *setup,
                      GError **error);

bool ring_feed_start(struct ring_feed *feed, const struct drain_options *options, GError **error);

// For a struct feed_class.
void ring_feed_enable(struct feed *feed, struct subscription *subscription, bool on);
void ring_feed_unsubscribe(struct feed *feed, struct subscription *subscription);
int64_t ring_feed_take(struct feed *feed, const struct feed_reader *reader);
void ring_feed_stop(struct feed *feed, int64_t end_ns);
bool ring_feed_misses_a_cpu(struct feed *feed);
void ring_feed_learn_stack_end(struct feed *feed, pid_t tid, uint64_t entry_sp);
void ring_feed_free(struct feed *feed);
