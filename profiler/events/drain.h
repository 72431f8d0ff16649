// The rings of every stream and CPU, and the thread that does nothing but empty them into a queue.
#pragma once

#include "profiler/events/queue.h"
#include "profiler/events/stack_ends.h"

struct drain;

struct drain_options {
    size_t sample_bytes, rate_hz; // of the records with a stack that a CPU makes
    bool hears_all_tasks;         // STREAM_TASKS has the whole machine's, so none may wake us
};

// Opens the rings that every recording needs, as large as the limit on locked memory allows, and
// starts the thread.
struct drain *drain_start(const struct drain_options *options, GError **error);
void drain_free(struct drain *drain);

// The CPUs that have rings (int).
const GArray *drain_cpus(const struct drain *drain);

// Whether a CPU is online that has no rings, or has been found offline: that ends its own events
// for good.
bool drain_misses_a_cpu(struct drain *drain);

// Opens a stream's rings, unless it has them. Returns the size of each, or 0.
size_t drain_open_stream(struct drain *drain, enum stream stream, GError **error);
// The descriptor of an open stream's ring on the CPU at `index` in drain_cpus.
int drain_ring_fd(const struct drain *drain, enum stream stream, guint index);

// What it trims the copies of stacks by.
struct stack_ends *drain_stack_ends(struct drain *drain);

// Polls readable when there may be something to take: every 10 ms, and sooner after an exec or a
// mapping, whose file may not be there for long. With `hears_all_tasks` it is every 50 ms instead,
// but for a second after the start and after each write to the other, an eventfd.
int drain_fd(const struct drain *drain);
int drain_hurry_fd(const struct drain *drain);

// As queue_take.
int64_t drain_take(struct drain *drain, const struct feed_reader *reader);

// Ends the thread, and makes every record from before `end_ns` ready to take.
void drain_stop(struct drain *drain, int64_t end_ns);
