// Places a JVM's pauses in time. A log gives exact lengths but rounded stamps, and tells of most
// pauses twice: as the collector's work, and then as the safepoint around it. Taken at face value,
// neighbours would overlap, and the two accounts of one pause would drift apart.
//
// Every decorator but uptimenanos and timenanos is rounded to 1 ms. That changes neither totals nor
// a window that holds one pause. A window that holds several may be off by the pause time that 1 ms
// of the run can hold.
#pragma once

#include "profiler/import/jvm/jvm_line.h"
#include "profiler/import/runs.h"

enum { JVM_PAUSES_HELD = 8 };

// How close together the pauses are, which bounds the harm of rounding their stamps.
struct jvm_spacing {
    bool has_any, has_neighbours;
    int64_t step_ns;                     // of the stamps
    int64_t end_ns;                      // of the latest pause
    int64_t cluster_ns, most_cluster_ns; // pause time that may lie within one step
};

// It is zeroed at first.
struct jvm_pauses {
    struct jvm_work {
        struct span span;
        char name[sizeof((struct jvm_line *)0)->name];
    } held[JVM_PAUSES_HELD]; // work whose safepoint may still be logged, oldest first
    size_t held_count;
    bool has_work, has_safepoints;
    int64_t work_end_ns, work_cycle, safepoint_end_ns; // of the latest of each
    struct jvm_spacing spacing;
};

// `line` is a JVM_PAUSE or a JVM_SAFEPOINT, stamped at `time_ns`.
void jvm_pauses_add(struct jvm_pauses *pauses, struct run *run, const struct jvm_line *line,
                    int64_t time_ns);

// Writes what is held, and notes how far off rounded stamps may put a curve.
void jvm_pauses_end(struct jvm_pauses *pauses, struct run *run);
