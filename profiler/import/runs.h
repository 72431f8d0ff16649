// The runs of programs that a log holds. Each becomes a process, with its own coverage.
#pragma once

#include "profiler/import/job.h"

struct run {
    struct job *job;
    uint32_t process_id;
    int64_t number;
    int64_t pid;      // NONE if unknown; the number stands in where there are several runs
    char *name;       // owned; NULL if unknown
    struct span seen; // widen it with span_include
    uint32_t sources; // a bit for each enum source that the log covers
    enum evidence evidence;
    void *state; // the format's own, zeroed at first

    // The rest is runs.c's.
    GArray *gaps; // struct span, in its pauses
    bool has_processors, has_stalls;
    GHashTable *threads; // name -> id
};

struct run_class {
    const char *runtime; // NULL for none
    size_t state_bytes;
    void (*end)(struct run *run); // writes what the state still holds; may be NULL
    bool is_other_make;           // than that of its runtime file, whose advice would mislead
};

struct runs;

struct runs *runs_new(struct job *job, const struct run_class *class);
// Ends the runs that are still open, and so writes their rows.
void runs_end(struct runs *runs);

// The latest run of the program that printed `line`, which is NULL in a binary file.
struct run *runs_find(struct runs *runs, const struct line *line);
// The same, or NULL if none has begun.
struct run *runs_peek(struct runs *runs, const struct line *line);
// Ends that run, and begins another.
struct run *runs_restart(struct runs *runs, const struct line *line);

// Writes a pause of the whole process. `sync_end_ns` may be NONE, and `cause` NULL.
void run_pause(struct run *run, struct span span, int64_t sync_end_ns, uint32_t thread_id,
               const char *cause);
// Writes a stall, and covers its kind if that has a source.
void run_stall(struct run *run, struct span span, uint32_t thread_id, enum kind kind);
void run_processors(struct run *run, enum processors_source source, int64_t time_ns, int64_t count);
// Leaves `gap`, in which pauses are missing from the log, uncovered. Gaps come in time order.
void run_gap(struct run *run, struct span gap);
// The id of the thread of that name, which is its tid too if it is a number.
uint32_t run_thread(struct run *run, const char *name);
