// Divides the wall time of pauses among stacks, so that the parts add up to the whole.
// attribution.c has the rules.
#pragma once

#include "analyzers/pauses/charges.h"
#include "analyzers/pauses/starvation.h"
#include "analyzers/pauses/straggler.h"

// A pause with a long sync phase.
struct late_stop {
    const struct stop *stop;
    struct straggler straggler;
};

// A pause that lack of CPU made longer.
struct starved_stop {
    const struct stop *stop;
    struct starvation starvation;
    int64_t sync_ns; // the part of that which fell in its sync phase
};

// The pauses that have one cause.
struct cause {
    const char *name; // may be NULL
    int64_t count, total_ns;
    int64_t pooled_ns, pooled_samples; // in its short pauses, and the samples that divide that time
};

struct attribution {
    GArray *late;        // struct late_stop, by time
    GArray *starved;     // struct starved_stop, by time
    GArray *frozen;      // the set of spans of CHARGE_FROZEN
    GArray *causes;      // struct cause, in order of appearance
    int64_t spin_ns;     // CPU time that threads spent spinning during pauses
    GArray *phases[2];   // private
    GPtrArray *profiles; // private
};

const struct attribution *attribution_of(struct analysis *analysis);

// The entry of `late` or `starved` for one of the timeline's stops; NULL if it has none. O(log n).
const struct late_stop *attribution_late(const struct attribution *attribution,
                                         const struct stop *stop);
const struct starved_stop *attribution_starved(const struct attribution *attribution,
                                               const struct stop *stop);

// Adds the time of the pauses of `scope` that lies in `span` to a tally of charges. Part of a phase
// is divided as the whole of it is. Linear in those pauses and their stacks; for SCOPE_THREAD, in
// all such pauses.
void attribution_charge(const struct attribution *attribution, enum scope scope, struct span span,
                        struct tally *charges);

// A new tally of charges for the pauses of both scopes in `span`, of a process or a group.
struct tally *attribution_charges(struct analysis *analysis, struct span span);
