// The verdict: what is wrong, and what was and was not examined to say so.
#pragma once

#include "analyzers/analysis.h"

// Its texts are whole sentences; words.h formats figures and stacks for them.
struct finding {
    const char *kind;     // pause, straggler, convoy...
    int64_t cost_ns;      // the time lost, which ranks it; 0 if it cannot be told
    const char *headline; // what happened and how much, in one sentence
    const char *detail;   // the evidence and the code at fault; may be NULL
    const char *advice;   // the next step; may be NULL
    struct span worst;    // where to look first; empty if nowhere in particular
    uint32_t stack_id;    // the code at fault; 0 if none
};

struct unexamined {
    const char *what; // "pauses"
    const char *why;  // a sentence or two: the reason, and how to have it examined
};

struct findings {
    GArray *list;        // struct finding, costliest first
    GPtrArray *examined; // const char *: "pauses", "page faults"
    GArray *unexamined;  // struct unexamined
    GStringChunk *text;  // private
};

struct findings *findings_new(void);
void findings_free(struct findings *findings);
typedef struct findings Findings;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

// Formats a text that lives as long as `findings`.
const char *findings_text(struct findings *findings, const char *format, ...) G_GNUC_PRINTF(2, 3);

// These three keep the texts that they are given: literals, the recording's, or findings_text's.
void findings_add(struct findings *findings, const struct finding *finding);
void findings_examined(struct findings *findings, const char *what);
void findings_unexamined(struct findings *findings, const char *what, const char *why);

// The runtime's advice on `topic` (see recording_advice), else `otherwise`.
const char *findings_advice(const struct analysis *analysis, const char *topic,
                            const char *otherwise);
