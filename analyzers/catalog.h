// The words for every fact, by its code. docs/json.md lists the codes.
//
// Each text is a template:
//   {total_ns}     a figure, in the form that its type has
//   {count:pause}  a number and a noun: "1 pause", "3 pauses"
//   {hints/ }      a list of facts, with what stands between them; ", " if that is left out
//   {by_name?}     nothing, but the figure must be known, or the flag set
//   {state=asleep} nothing, but the figure must be this word or number
//   [this|that]    the first choice whose figures are as they must be; nothing if there is none
// A newline begins a new line. Spaces at the ends of a line, and empty lines, are dropped.
#pragma once

#include "analyzers/findings.h"

// What a finder is given: each process, each of service_pausers, each pool, or the whole service
// once.
enum finder_subject { EACH_PROCESS, EACH_PAUSER, EACH_POOL, WHOLE_SERVICE };

// A row takes the texts that it lacks from the code before its last dot.
struct entry {
    const char *code;
    const char *headline; // what happened and how much; or what was, or was not, examined
    const char *detail;   // the evidence, and the code at fault
    const char *advice;   // the next step; or why something was not examined
    const char *topics;   // of a runtime's advice that replaces ours, best first, between spaces
    // Looks for this finding, and says what it did and did not examine. One that finds several
    // kinds stands in the row of the first.
    void (*find)(struct analysis *analysis, struct findings *findings);
    enum finder_subject subject;
};

// Each ends with a row that has no code. No code is in two.
extern const struct entry catalog_findings[], catalog_spikes[], catalog_causes[], catalog_notices[];
