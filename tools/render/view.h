// What a report says, made once from a result's JSON. The text and the page only lay it out.
#pragma once

#include "tools/render/values.h"

struct title {
    char *who;  // "api (pid 41, go)", or "postgres (19 processes)"
    char *when; // "14:03:02 to 14:03:32 (30.0 s) on 2 processors"; may be empty
};

// `recording` is that section.
struct title view_title(const json_t *recording);
void title_clear(struct title *title);
typedef struct title Title;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Title, title_clear)

// How much of the verdict fits. SIZE_MAX is all.
struct view_limits {
    size_t findings; // that get more than their headline
    size_t rows;     // of each other list
};

// The first screen, as a list of blocks. `document` has the section `recording`, and may have any
// others. A block has `role` and `lines`, and may have the rest:
//   role     finding, change, nothing (was found), unknown (nothing was, but some went unexamined),
//            scope, event, warning or remark
//   heading  what stands out
//   lead     what goes before the heading, or else before the first line: "1. ", "Warning: "
//   lines    texts, each of which begins a line
//   place    {start_ns, end_ns, kind, stack, title, label}: where to look, and the words for that
//   more     the section that has the rest
json_t *view_verdict(const json_t *document, struct view_limits limits);

// What was not examined and why: a text for each run of entries that have one reason.
json_t *view_gaps(const json_t *recording);

// Whether one of `recording.notes` tells of an event, such as a trigger's hit, and so is a block.
bool view_shows_note(const json_t *note);
