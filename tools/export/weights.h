// One kind of time by stack, as folded stacks and pprof both give it.
#pragma once

#include "analyzers/analysis.h"
#include "schema/error.h"

// These are the times of the sections `hot`, `waits` and `pauses`.
enum weights_kind { WEIGHTS_CPU, WEIGHTS_ASLEEP, WEIGHTS_PAUSES };
extern const char *const weights_kind_names[];

struct weights {
    enum weights_kind kind;
    bool in_ns;     // else they count the event that an import sampled
    GArray *shares; // struct share by stack id, or by one of attribution.h's CHARGE_ ids
};

// Fails with STALL_ERROR_INPUT if the recording has no source of such time.
struct weights *weights_new(struct analysis *analysis, enum weights_kind kind, GError **error);
void weights_free(struct weights *weights);
typedef struct weights Weights;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Weights, weights_free)
