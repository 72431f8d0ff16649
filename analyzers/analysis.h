// What every analyzer is given: a recording, the user's choices, a process or a group of them, and
// the results that other analyzers have reached for it. service.h makes them.
#pragma once

#include "analyzers/row_index.h"

#define KIND_BIT(kind) (UINT32_C(1) << (kind))

struct analysis_options {
    int64_t pid;               // the only process to look at; NONE for no preference
    size_t top;                // how many entries a list may show; 0 for all
    const int64_t *windows_ns; // positive and rising; none for 1, 2, 5, 10... up to the length
    size_t window_count;
    uint32_t include; // the KIND_BITs of the `custom` curve; 0 for no such curve
    bool per_thread;  // the `custom` curve is that of the worst thread
};

#define ANALYSIS_DEFAULTS ((struct analysis_options){.pid = NONE, .top = 20})

// A service is made of pools, and a pool of processes. A group of one is that one itself.
struct analysis {
    const struct recording *recording;
    const struct row_index *index;
    struct analysis_options options;
    uint32_t process_id; // of a group, its main one; 0 if the recording has no process
    int64_t cpu_ns;      // of its processes in the range, by the kernel's accounts or by samples

    // All of these are struct analysis.
    GPtrArray *processes;  // its own, by id: itself, if it is one
    GPtrArray *parts;      // a group's processes or pools; NULL for a process
    struct analysis *pool; // that it belongs to; for a group, itself
    struct analysis *all;  // every process of the recording

    struct service *service;
    GHashTable *results; // private
    GArray *threads;     // private
    struct span span;    // private
};

// Of one process, which is its own pool. Borrows the index, its recording and the options' windows.
struct analysis *analysis_new(const struct row_index *index, const struct analysis_options *options,
                              uint32_t process_id);
// Of two or more `parts`, which it borrows, and among whose processes `main` is.
struct analysis *analysis_new_group(const GPtrArray *parts, const struct analysis *main);
void analysis_free(struct analysis *analysis);

static inline struct analysis *analysis_process(const struct analysis *analysis, guint i)
{
    return analysis->processes->pdata[i];
}

// The analysis of one of its processes; NULL if that is not one of them. O(log n).
struct analysis *analysis_find(const struct analysis *analysis, uint32_t process_id);

// The part of the range from its first process's start to its last one's end.
struct span analysis_span(const struct analysis *analysis);

// The ids of its threads, rising.
struct rows analysis_threads(const struct analysis *analysis);

struct analyzer {
    void *(*run)(struct analysis *analysis); // may return NULL, and may ask for other results
    void (*free)(void *result);              // never given NULL
};

// Runs the analyzer the first time that it is asked for. The analysis owns the result. Each
// analyzer wraps this in a typed function, such as timeline_of.
const void *analysis_result(struct analysis *analysis, const struct analyzer *analyzer);

// How many of a list's `count` entries to show.
size_t analysis_top(const struct analysis *analysis, size_t count);

// Whether the user's choice of pid, if any, admits a process.
bool analysis_admits(const struct analysis *analysis, uint32_t process_id);

// Whether `source` was ever on for any of its processes in the loaded range. In a recording with no
// times, whether it was on at all.
bool analysis_has(const struct analysis *analysis, enum source source);

// The set of spans in which it was on for any of them: see recording_covered.
GArray *analysis_covered(const struct analysis *analysis, enum source source,
                         enum evidence weakest);

// The weight of its clock samples.
int64_t analysis_sampled_ns(const struct analysis *analysis);

// Whether the recording was made by `record`, and not imported.
bool analysis_is_live(const struct analysis *analysis);

// Whether the recording has a note with that code, on all of it or on one of these processes.
bool analysis_has_note(const struct analysis *analysis, const char *code);

// For sorting and searching: orders uint32_t ids.
int id_compare(const void *left, const void *right);
// Whether an array of them, in any order, has `id`.
bool ids_contain(const GArray *ids, uint32_t id);
