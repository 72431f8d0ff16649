// Time by stack and by slice of time, from which a flame graph of any range can be drawn.
//
// Where that is too much, each slice keeps the calls that took at least some share of its time, and
// the rest is counted with their callers. A call that is kept has its true total in that slice.
#pragma once

#include "analyzers/tally.h"

// A node of the call tree that all graphs share. Call 0 is its root, and has no symbol.
struct flame_call {
    uint32_t parent;    // a lower index
    uint32_t symbol_id; // canonical, or one of attribution.h's CHARGE_ ids
};

struct flames {
    GArray *calls; // struct flame_call
    // For each graph, for each slice, a GArray of struct share: self time by index in `calls`.
    GPtrArray *graphs;
    double least_share; // of a slice's time, for a call to be kept; 0 if all were
};

struct flames_limits {
    size_t shares, calls, name_bytes;
};

struct flame_input;

// Gathers one graph's time. It borrows `edges` (see slices.h).
struct flame_input *flame_input_new(const GArray *edges);
void flame_input_free(struct flame_input *input);

// Spreads `ns` evenly over `when`, less any part that is outside the slices. An empty span is an
// instant, and goes to the nearest slice. `stack_id` may be a CHARGE_ id.
void flame_input_add(struct flame_input *input, struct span when, int64_t ns, uint32_t stack_id);

// `inputs` is of struct flame_input *. The limits hold unless one stack a slice would exceed them.
struct flames *flames_new(const struct recording *recording, const GPtrArray *inputs,
                          struct flames_limits limits);
void flames_free(struct flames *flames);
typedef struct flames Flames;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flames, flames_free)
