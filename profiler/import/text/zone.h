// The abbreviations of time zones. The system's database cannot be searched by them, and gives some
// to several zones.
#pragma once

#include "schema/rows.h"

struct zone {
    const char *name;
    int offset_minutes;   // east of UTC
    const char *meanings; // NULL unless it has several in common use; then it has no offset
};

// Reads an abbreviation that is a whole word, and moves `*at` past it. NULL if there is none.
const struct zone *zone_scan(const char **at);

// The offset that $TZ has within a day of `wall_ns` while it goes by that name, or NONE.
int64_t zone_local_offset_ns(const struct zone *zone, int64_t wall_ns);
