// Looks up what would keep the recorder waiting, on threads that start when first needed. All these
// functions are for the recorder's thread.
#pragma once

#include "profiler/stacks/code.h"

struct lookups;

enum lookup_kind {
    LOOKUP_KERNEL,   // the function at each address
    LOOKUP_SOURCE,   // the lines and inlined calls at each address
    LOOKUP_DOWNLOAD, // a debug file, from debuginfod
};

struct lookup_frame {
    uint64_t address;
    uint32_t frame_id;
    GArray *places; // the answer: struct source_place, innermost first; NULL if there is none
};

struct lookup {
    enum lookup_kind kind;
    struct code *code; // the other threads do not touch it
    unsigned epoch;    // the caller's
    GArray *frames;    // struct lookup_frame
    int fd;            // LOOKUP_SOURCE: the file to read. LOOKUP_DOWNLOAD: the answer. Else -1.
    char *build_id;    // for LOOKUP_DOWNLOAD
    GError *error;     // why there is no answer, where the user should know
    char *missing;     // as source_lines_missing
};

// It has no frames yet, and its kind is for the caller to set.
struct lookup *lookup_new(struct code *code, unsigned epoch);
void lookup_free(struct lookup *lookup);

struct lookups *lookups_new(void);
// Drops the look-ups that have not begun, and waits for those that have.
void lookups_free(struct lookups *lookups);

// Takes over `lookup`.
void lookups_submit(struct lookups *lookups, struct lookup *lookup);
// How many of this kind have been submitted and not yet collected.
size_t lookups_pending(const struct lookups *lookups, enum lookup_kind kind);
// A finished look-up, for the caller to free. NULL if none is pending, or none finishes by
// `deadline_us` by clock_now_us.
struct lookup *lookups_collect(struct lookups *lookups, int64_t deadline_us);
