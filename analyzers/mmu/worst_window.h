// What took the time in one window of a curve.
#pragma once

#include "analyzers/mmu/curves.h"

// Beside the kinds: time of a spike whose path has no evidence.
#define TAKER_UNKNOWN KIND_COUNT

static inline const char *taker_kind_name(enum kind kind)
{
    return kind == TAKER_UNKNOWN ? "unknown" : kind_names[kind];
}

struct taker {
    enum kind kind;
    uint32_t symbol_id; // for charge_symbol_name: the leaf in a pause's work, else the stack's site
    int64_t ns;
};

// Times are parts of the window: the kinds add up to its length times (1 - utilization), and the
// takers of each kind to that kind.
struct takers {
    int64_t kind_ns[TAKER_UNKNOWN + 1];
    GArray *list; // struct taker, greatest first; the caller frees it
};

// `lane` is that of the strand to which the window belongs. Linear in what happened in the window.
struct takers worst_window_takers(struct analysis *analysis, const struct curve *curve,
                                  const struct lane *lane, struct window window);

// The worst window of that length on any of `curves`, a bit for each enum curve_id; an empty span
// if none lost any time. With NONE for a length, the longest of a few in which half the time was
// lost, else the shortest in which any was, such that three of it fit in the timeline.
struct window worst_window_to_mark(struct analysis *analysis, unsigned curves, int64_t window_ns);
