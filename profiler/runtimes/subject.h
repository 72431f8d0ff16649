// A process that maps something watched: which binaries, where, and what we know and ask of it.
#pragma once

#include "profiler/runtimes/client.h"
#include "profiler/runtimes/probes/tracker.h"
#include "profiler/runtimes/watch.h"

struct binding {
    struct watched *watched;
    uint64_t bias;
    uint64_t bytes; // of the largest mapping, whose bias that is: V8 maps a part of itself again
};

struct subject {
    struct session *session;
    struct live_process *process;
    GArray *bindings; // struct binding
    struct tracker *tracker;
    const struct client_class *client_class; // NULL until it maps a runtime that has one
    const struct watched *client_of;         // that runtime's binary
    void *client, *reader;                   // either may be NULL
    GArray *symbols;                         // the reader's
    GPtrArray *temp_files;
};

// Calls one callback of its client, if it has both.
#define SUBJECT_NOTIFY(subject, callback, ...)                                                     \
    do {                                                                                           \
        if ((subject)->client && (subject)->client_class->callback)                                \
            (subject)->client_class->callback((subject)->client, ##__VA_ARGS__);                   \
    } while (0)

struct subject *subject_new(struct session *session, struct live_process *process,
                            uint32_t stop_event_id);
void subject_free(struct subject *subject);

// NULL if it does not map that binary, or is NULL itself.
struct binding *subject_binding(const struct subject *subject, const struct watched *watched);
void subject_bind(struct subject *subject, struct binding binding);

// Begins its coverage by what is armed in the binary.
void subject_cover(struct subject *subject, const struct watched *watched);

// For a process that has loaded the binary itself: covers it, notes its limits and opens its
// runtime's client. `added` are the [environment] directives that were carried out at `since_s`.
void subject_greet(struct subject *subject, const struct watched *watched, const GPtrArray *added,
                   time_t since_s);

// For a fork, once it has its origin's bindings. It has a copy of a runtime's memory but none of
// its threads, so it can be read, and there is nobody to ask.
void subject_inherit(struct subject *subject, const struct subject *origin);

void subject_tick(struct subject *subject, int64_t now_ns);
// Writes what is left. The arguments are as for a client's `close`.
void subject_finish(struct subject *subject, int64_t end_ns, bool is_alive, int64_t deadline_ns);
