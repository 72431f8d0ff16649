// A process's utilization over time, by each definition in docs/mmu.md.
#pragma once

#include "analyzers/mmu/mmu.h"
#include "analyzers/timeline/timeline.h"

enum curve_id {
    CURVE_STW,
    CURVE_RUNTIME,
    CURVE_EFFECTIVE,
    CURVE_WORST_THREAD,
    CURVE_MAIN_THREAD,
    CURVE_SERVICE,
    CURVE_CUSTOM,
    CURVE_COUNT,
};
extern const char *const curve_names[];

// One step function. A curve of the worst thread has one for each thread that ever stalls.
struct strand {
    GArray *steps;
    const struct lane *lane; // NULL if it stands for the whole process
};

struct curve {
    enum curve_id id;
    uint32_t kinds; // the KIND_BITs of the time that lowers it
    struct knowledge known;
    int64_t shortest_ns; // the shortest window that its evidence can bear
    GArray *strands;     // struct strand; at least one
    bool only_stw;       // nothing but pauses lowered it
};

// Of a process, or for CURVE_EFFECTIVE also of a pool, whose processes' collectors it then leaves
// out. CURVE_SERVICE is always that of the service's subject. NULL if the recording lacks the
// evidence for it.
const struct curve *curve_of(struct analysis *analysis, enum curve_id id);

// A new array of those (struct analysis) whose curves together tell of all the analysis's
// processes.
GPtrArray *curve_subjects(const struct analysis *analysis, enum curve_id id);

// A new curve, with the strands of all of theirs; NULL if none has one.
struct curve *curve_worst(const struct analysis *analysis, enum curve_id id);
void curve_free(struct curve *curve);
typedef struct curve Curve;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Curve, curve_free)

struct point {
    struct mmu mmu;                          // over several strands: the least of each figure
    const struct lane *lanes[WORST_WINDOWS]; // of the strand that has each worst window
};

// Measures the windows of one length inside `span`, which may be SPAN_ALL. A window that is longer
// than all the covered time there is shortened to the longest unbroken part. mmu.worst_count is 0
// if the window fits between no gaps, or is too short for the evidence.
struct point curve_measure(const struct curve *curve, struct span span, int64_t window_ns);

// The MMU alone; NAN if there is none.
double curve_least(const struct curve *curve, struct span span, int64_t window_ns);

// The worst window of any one thread, counting only time for which `kind` wins; an empty span if
// there is none.
struct window curve_worst_burst(const struct timeline *timeline, enum kind kind, int64_t window_ns);
