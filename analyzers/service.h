// A recording's processes as one service, and the one policy for speaking of several.
//
// Processes that run one program are a pool, and are judged as one process's threads would be.
#pragma once

#include "analyzers/analysis.h"

struct service {
    // What is reported on: every process that lived in the range, or those that options.pid picks.
    // Its main process is the one to describe if there is nothing to choose by.
    struct analysis *subject;
    GPtrArray *pools; // struct analysis: the subject's, busiest first; under --pid, its processes

    struct row_index *index; // private
    GPtrArray *analyses;     // private
};

// Borrows the recording and the options' windows. Nothing is analysed until it is asked for.
struct service *service_new(const struct recording *recording,
                            const struct analysis_options *options);
void service_free(struct service *service);
typedef struct service Service;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Service, service_free)

// Puts processes or pools in the order in which to ask them: by their pools' CPU time, and in a
// pool the main process first.
void speakers_sort(GPtrArray *analyses);

// Those that have answered a question so far, in that order. It starts as {0}.
struct speakers {
    const struct analysis *first, *of_pool; // `of_pool` is the first of the latest pool
};
void speakers_add(struct speakers *speakers, const struct analysis *analysis);

// Whether their answer stands for the service even if `other` has none, as for a shell or a brief
// helper beside a server.
bool speakers_cover(const struct speakers *speakers, const struct analysis *other);

// A new array, in that order, of the analysis's processes that may pause. A native program with no
// source of pauses, such as a load generator, is taken not to. If that leaves none, it has the main
// process.
GPtrArray *service_pausers(struct analysis *analysis);
