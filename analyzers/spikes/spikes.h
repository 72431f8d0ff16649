// The stretches in which a service kept work waiting far longer than it usually does, and why.
// docs/spikes.md defines them, and spikes.c has the rules.
#pragma once

#include "analyzers/findings.h"
#include "analyzers/spikes/delay.h"

// Each enum spike_evidence, as the JSON spells it.
extern const char *const spike_evidence_names[];

struct blame;
struct path;

// It is as long as the longest wait in it: that of one request, turn, pause or freeze.
struct spike {
    int64_t start_ns, end_ns;
    enum spike_evidence evidence;
    int64_t requests;    // that it kept waiting; NONE if requests could not be seen then
    int64_t waiting_ns;  // summed over them; without any, its length
    uint32_t process_id; // whose work waited; never 0
    uint32_t thread_id;  // that the work waited for; 0 if unknown
    struct path *path;   // of the whole spike; never NULL
    // wording_of(...).headline is a short phrase, such as "waiting for the disk in fdatasync <
    // save" or "cause unknown". The code, such as "cause.disk", is one of a few. Never NULL.
    struct fact *cause;
    uint32_t stack_id;          // the code at fault; 0 if none
    GArray *threads;            // uint32_t: the ids of all that were held up in that way
    bool began_before, goes_on; // the range, or what was seen of it
    enum evidence dated_by;
    struct blame *blame; // what `cause` is made from
};

struct spikes {
    GArray *list;    // struct spike, by start. Those with different causes may overlap
    GArray *spans;   // the set of spans in which there was any
    GArray *covered; // the set of spans in which one would have been seen; empty if none could be
    enum evidence evidence;    // the weakest that their lengths rest on
    GPtrArray *other_requests; // struct delay, by time: the slow requests that are in no spike
};

// Of a process or a group: the whole service's are those of service->subject. Never NULL.
const struct spikes *spikes_of(struct analysis *analysis);

// For g_ptr_array_sort: puts the longest first.
int spikes_compare_longest(const void *left, const void *right);

// A new array of at most `most` of them (const struct spike), longest first.
GPtrArray *spikes_longest(struct analysis *analysis, size_t most);

static inline struct span spike_span(const struct spike *spike)
{
    return (struct span){spike->start_ns, spike->end_ns};
}
