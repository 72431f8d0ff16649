// The bounded queue between the thread that drains the rings and the thread that does the rest. It
// takes records ring by ring and gives them back in time order.
#pragma once
#include "profiler/events/feed.h"
#include "profiler/events/perf_record.h"

struct queue;

struct queue *queue_new(size_t limit_bytes);
void queue_free(struct queue *queue);

// For the one thread that puts. queue_put copies a record that was decoded from `bytes`, and is
// false if there is no room. Records with stacks are refused first, which leaves room for the rest.
bool queue_put(struct queue *queue, enum stream stream, const void *bytes,
               const struct record *record);
void queue_put_gap(struct queue *queue, const struct gap *gap);
// Hands over what was put, with the promise that nothing from before `horizon_ns` is to come.
void queue_publish(struct queue *queue, int64_t horizon_ns);

// For the one thread that takes. Passes on what lies before the horizon, and returns the horizon.
// At the reader's deadline, the horizon is brought back to where it has got.
// A record that broke the promise is passed on late.
int64_t queue_take(struct queue *queue, const struct feed_reader *reader);
