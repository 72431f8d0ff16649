// What every analyzer is given: a recording, the user's choices, one process, and the results that
// other analyzers have reached for it.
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

struct analysis {
    const struct recording *recording;
    const struct row_index *index;
    struct analysis_options options;
    uint32_t process_id; // 0 if the recording has no process
    GHashTable *results; // private
};

// Borrows the recording, its index and the options' windows.
struct analysis *analysis_new(const struct row_index *index, const struct analysis_options *options,
                              uint32_t process_id);
void analysis_free(struct analysis *analysis);
typedef struct analysis Analysis;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analysis, analysis_free)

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

// Whether `source` was ever on for the process in the loaded range. In a recording with no times,
// whether it was on at all.
bool analysis_has(const struct analysis *analysis, enum source source);

// Whether the recording was made by `record`, and not imported.
bool analysis_is_live(const struct analysis *analysis);
