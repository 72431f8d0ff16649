// A process's curves, measured at each length of window that a result shows.
#pragma once

#include "analyzers/mmu/curves.h"

struct measured {
    int64_t window_ns; // as asked for
    struct point point;
};

// struct measured, shortest first: at the user's windows, or at 1, 2 and 5 times each power of ten
// that fits. NULL if there is no such curve. Curves that count only pauses share stw's array.
const GArray *windows_of(struct analysis *analysis, enum curve_id id);
