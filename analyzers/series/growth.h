// Which code took more CPU time in some spans than others would lead one to expect.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/fact.h"
#include "analyzers/tally.h"

// The stacks that words_stack reads alike: the program's functions, and what they called.
struct grown_call {
    uint32_t stack_id; // the one that grew most
    int64_t ns;
    int64_t kernel_ns;      // the part of `ns` in the kernel
    uint32_t kernel_symbol; // the function that most of that lies under; 0 if there is none
};

struct growth {
    GArray *calls;    // struct grown_call, greatest first; only those that grew
    GArray *sites;    // struct share by stack_site, likewise
    int64_t total_ns; // of `calls`
};

// What `after` has beyond `factor` times `before`, which may be NULL. Both are by stack id.
struct growth *growth_new(const struct recording *recording, const struct tally *before,
                          double factor, const struct tally *after);
void growth_free(struct growth *growth);
typedef struct growth Growth;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Growth, growth_free)

// A fact for each of the first few calls that have a tenth of `whole_ns` or more, and for the first
// in any case.
GPtrArray *growth_facts(const struct recording *recording, const struct growth *growth,
                        int64_t whole_ns);
