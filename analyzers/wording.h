// Puts facts into words, by the catalog's templates. No analyzer makes a sentence.
#pragma once

#include "analyzers/findings.h"

// Each part may be NULL. A newline in one is the template's, never a name's.
struct wording {
    char *headline, *detail, *advice;
};

void wording_clear(struct wording *wording);
typedef struct wording Wording;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wording, wording_clear)

// `process_id` chooses the runtime whose advice is given; it may be 0. `recording` may be NULL
// for a fact with no such advice, no instant and no stack.
struct wording wording_of(const struct recording *recording, uint32_t process_id,
                          const struct fact *fact);

// In a recording of several processes, the headline begins with whose finding it is.
struct wording wording_of_finding(const struct recording *recording, const struct finding *finding);

// All the parts on one line. Free it with g_free.
char *wording_summary(const struct wording *wording);
