// The bounded queue between the thread that drains the rings and the thread that does the rest. It
// takes records ring by ring and gives them back in time order.
#pragma once

#include "profiler/events/record.h"
#include "profiler/events/stream.h"

struct queue;

// Records of `stream` are missing from `span`. `count` is 0 if their number is not yet known.
struct gap {
    enum stream stream;
    struct span span;
    int64_t count;
};

struct queue_reader {
    void (*record)(void *data, enum stream stream, struct record *record);
    void (*gap)(void *data, const struct gap *gap); // in order of its start
    void *data;
    int64_t deadline_ns; // when to leave the rest for the next take; 0 for never
};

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
int64_t queue_take(struct queue *queue, const struct queue_reader *reader);
