// The verdict as data: what is wrong, and what was and was not examined to say so.
#pragma once

#include "analyzers/analysis.h"
#include "analyzers/fact.h"

struct finding {
    struct fact *fact;      // owned. Its code has a row in catalog.c
    uint32_t process_id;    // whose it is; of several, the one that `worst` is about
    GArray *process_ids;    // uint32_t, owned: all that it is about, `process_id` among them
    uint32_t thread_id;     // the thread at fault; 0 unless there is just one
    enum evidence evidence; // the weakest that it rests on
    int64_t cost_ns;        // the wall time lost; 0 if it cannot be told
    struct span worst;      // where to look first; empty if nowhere in particular
    uint32_t stack_id;      // the code at fault; 0 if none
    // Where a process may have several findings of a kind, it tells which are like another's; else
    // 0.
    guint likeness;
    // How long requests waited because of it, summed over them. It ranks before the cost.
    int64_t waiting_ns;
    struct fact *felt; // owned: the spikes that it explains, if its own fact has none; may be NULL
};

// Something that was or was not examined, or a warning.
struct notice {
    struct fact *fact;   // owned. Its code has a row in catalog_notices.c
    uint32_t process_id; // the first that it was said of; 0 for the whole recording
};

// An array of struct notice that owns their facts.
GArray *notices_new(void);
// Takes over `fact`, and drops it if an equal one is there.
void notices_add(GArray *notices, uint32_t process_id, struct fact *fact);

struct findings {
    uint32_t process_id; // of the findings that name none
    GArray *list;        // struct finding, worst first
    GArray *examined;    // struct notice
    GArray *unexamined;  // struct notice, whose code tells both what and why
};

struct findings *findings_new(uint32_t process_id);
void findings_free(struct findings *findings);
typedef struct findings Findings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

// Takes over what `finding` owns. Its process and processes may be left out.
void findings_add(struct findings *findings, const struct finding *finding);
// Puts them in order again, after their waiting has changed.
void findings_rank(struct findings *findings);
void findings_examined(struct findings *findings, const char *code);
// Takes over `fact`.
void findings_unexamined(struct findings *findings, struct fact *fact);
// Says under `code` how much of the analysis's time the set `covered` lacks, if that is a gap. Its
// time is that in which any of its processes lived, and whose detail has not expired. A brief
// helper has no gaps.
void findings_gap(struct findings *findings, const char *code, const struct analysis *analysis,
                  const GArray *covered);
// The share of the set `wanted` that `covered` lacks; 0 if that is too little to be a gap.
double gap_share(const GArray *wanted, const GArray *covered);

// A copy that owns its own parts, for findings_add.
struct finding finding_copy(const struct finding *finding);
void finding_clear(struct finding *finding);

// Makes `into` stand for `other` as well, which has the same code. Counts, totals and shares are
// summed, and processes joined. All else comes from the one with the greater `longest_ns`, or
// without that figure from the costlier. The cost is left to the caller. Neither has `felt`.
void finding_merge(struct finding *into, const struct finding *other);

// "straggler": the code up to its first dot. Free it with g_free.
char *finding_kind(const struct finding *finding);
