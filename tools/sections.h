// The parts of a result. A section is an analyzer's JSON, and the text for that JSON.
#pragma once

#include "analyzers/verdict.h"
#include "schema/error.h"
#include "tools/render/text.h"
#include "tools/render/values.h"

#define SOURCE_BIT(source) (UINT32_C(1) << (source))

struct section {
    const char *name; // its key in the JSON, and its word for --only
    // SOURCE_BITs, of which some process must have one; 0 if it needs none. Without them the
    // section is null, and `build` is not called.
    uint32_t needs;
    // A new reference, which may be json_null(). Lists are cut with analysis_top.
    json_t *(*build)(struct analysis *analysis);
    // `value` is the section's own JSON, and is not null. Prints nothing if there is nothing to
    // say. NULL if the section has no text of its own.
    void (*print)(struct text *text, const json_t *value);
    bool on_request; // it is built only if it is asked for by name
    bool of_leader;  // `build` is given the leading process, and not the whole service
};

extern const struct section recording_section, findings_section, requests_section, spikes_section,
    hot_section, waits_section, mmu_section, pauses_section, stalls_section, convoys_section,
    memory_section, phases_section, knee_section, timeline_section, flames_section, load_section;

// Checks a list such as "mmu,pauses". Errors are STALL_ERROR_USAGE.
bool sections_check(const char *only, GError **error);

// The leading process for the sections in `only`, a checked list or NULL: see verdict.h.
struct analysis *sections_leader(struct service *service, const char *only);

// An object with a key for each section in `only`, or if that is NULL for all but those that are on
// request. `analysis` is the leading process.
json_t *sections_build(struct analysis *analysis, const char *only);

// One section's JSON; null if the recording lacks what it needs.
json_t *sections_build_one(struct analysis *analysis, const char *name);

// Prints the verdict and then the sections in `only`, or all. `document` has those and `recording`.
void sections_print(struct text *text, const json_t *document, const char *only);
