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

// Keeps count as they are asked one question in that order.
struct speakers {
    const struct analysis *first; // to answer
    int64_t silent_ns;            // the CPU time of those since that had none
};

// Takes in one that has no answer. Returns whether the answers so far stand for the service all the
// same, as they do beside a shell or a brief helper.
bool speakers_cover(struct speakers *speakers, const struct analysis *silent);

// A new array, in that order, of the analysis's processes that may pause. A native program with no
// source of pauses, such as a load generator, is taken not to. If that leaves none, it has the main
// process.
GPtrArray *service_pausers(struct analysis *analysis);

// Whether a pool used little CPU time beside the main one, and lived for little of the range.
bool service_is_brief_helper(const struct analysis *pool);
