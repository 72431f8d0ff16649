// The inside of tasks.h, for the files that implement it.
#pragma once

#include "profiler/session/source.h"

struct tasks {
    struct writer *writer;
    struct stacks *stacks;
    const GArray *sources;
    GPtrArray *processes;
    GHashTable *by_pid, *by_tid;
    GHashTable *in_exec;  // the processes whose new program has mapped nothing yet
    GHashTable *families; // how many processes each has
    int64_t births_ns;    // a period later for each birth that was not held back
    guint next_polled;
    int poll_credit; // in threads
};

// What a new process has from the one that forked it, or whose program it replaces.
struct descent {
    const struct live_thread *forker; // or NULL
    uint32_t family;
    int cpus; // 0 if unknown
    int64_t cpu_before_ns;
    bool is_gone;
};

// `row` has the id, pid, name, parent, exec number and start.
struct live_process *tasks_begin_process(struct tasks *tasks, struct process row,
                                         const struct descent *descent);
struct live_thread *tasks_begin_thread(struct tasks *tasks, struct live_process *process, pid_t tid,
                                       const char *name, enum thread_state state, int64_t time_ns);
void tasks_end_thread(struct tasks *tasks, struct live_thread *thread, int64_t time_ns);
// `is_succeeded` if another program has its pid. Returns its CPU time since it was forked.
int64_t tasks_end_process(struct tasks *tasks, struct live_process *process, bool is_succeeded,
                          int64_t time_ns);

// Adds what /proc says that it maps now, and tells the sources.
void tasks_read_maps(struct tasks *tasks, struct live_process *process);

// An id for a task that has just been born, which is held back if there have been many.
uint32_t tasks_count_birth(struct tasks *tasks, enum table_id table, int64_t time_ns);
