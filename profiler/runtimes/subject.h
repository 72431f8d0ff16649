// A process that maps something watched: which binaries, where, and what we know and ask of it.
#pragma once

#include "profiler/runtimes/clients/client.h"
#include "profiler/runtimes/probes/tracker.h"
#include "profiler/runtimes/watch.h"

struct binding {
    struct watched *watched;
    uint64_t bias;
};

struct subject {
    struct session *session;
    struct live_process *process;
    GArray *bindings; // struct binding
    struct tracker *tracker;
    const struct client_class *client_class;
    void *client;
    GPtrArray *temp_files;
};

struct subject *subject_new(struct session *session, struct live_process *process,
                            uint32_t stop_event_id);
void subject_free(struct subject *subject);

// NULL if it does not map that binary, or is NULL itself.
struct binding *subject_binding(const struct subject *subject, const struct watched *watched);
void subject_bind(struct subject *subject, struct binding binding);

// Begins its coverage by what is armed in the binary.
void subject_cover(struct subject *subject, const struct watched *watched);

// For a process that has loaded the binary itself: covers it, notes its limits and opens its
// runtime's client. A fork has a copy of a runtime's memory but none of its threads, so there is
// nobody to ask. `added` are the [environment] directives that were carried out at `since_s`.
void subject_greet(struct subject *subject, const struct watched *watched, const GPtrArray *added,
                   time_t since_s);

void subject_tick(struct subject *subject, int64_t now_ns);
// Writes what is left. The arguments are as for a client's `close`.
void subject_finish(struct subject *subject, int64_t end_ns, bool is_alive, int64_t deadline_ns);
