// The quantities that tell one stretch of time from another, each with the least change that is
// worth a word.
#pragma once

#include "analyzers/fact.h"
#include "analyzers/series/levels.h"

// As the JSON spells enum measure_unit.
extern const char *const measure_unit_names[];

// What a change in a measure is evidence of.
enum reach {
    REACH_PROGRAM, // the program behaves differently
    REACH_MACHINE, // its surroundings do, if the change lasts
    REACH_CONTEXT, // nothing by itself; it is told along with the others
};

struct measure {
    const char *name; // as people read it: "kernel share"
    enum measure_unit unit;
    enum reach reach;
    double step, ratio; // a change is at least this great a difference, and this great a ratio
    // A share of time varies by chance as if it were drawn in pieces of this length; else 0.
    int64_t grain_ns;
    GArray *levels;  // may be empty
    GArray *witness; // NULL, or levels that must change in the same way for a change to count
};

// measures_of begins with these. The rest are for -e events and imported columns.
enum measure_id {
    MEASURE_CPU,
    MEASURE_USER_CPU,
    MEASURE_KERNEL_SHARE,
    MEASURE_FAULTS,
    MEASURE_MAJOR_FAULTS,
    MEASURE_CONNECTIONS,
    MEASURE_IPC,
    MEASURE_OWN_TRAFFIC,
    MEASURE_ALL_TRAFFIC,
    MEASURE_LATENCY,
    MEASURE_STEAL,
    MEASURE_OTHERS_CPU,
    MEASURE_OTHERS_FAULTS,
    MEASURE_CPU_PRESSURE,
    MEASURE_MEMORY_PRESSURE,
    MEASURE_IO_PRESSURE,
    MEASURE_FIXED_COUNT,
};

// An array of struct measure that frees their levels.
GArray *measures_new(void);

// The measures that the recording's series give, over the whole file.
const GArray *measures_of(struct analysis *analysis);
const struct measure *measure_of(struct analysis *analysis, enum measure_id id);

// Whether two values are far enough apart to be a change. False if either is NAN.
bool measure_differs(const struct measure *measure, double a, double b);

struct move {
    const struct measure *measure;
    double from, to;
};

// A struct move for each measure whose mean differs between two sets of spans.
GArray *measures_moved(const GArray *measures, const GArray *before, const GArray *after);
// A fact for each of the first few.
GPtrArray *moves_facts(const GArray *moves);
