// The part of a recording that --from, --to and --at choose.
#pragma once

#include "schema/error.h"
#include "schema/rows.h"

#define AROUND_AT_NS (5 * NS_PER_S) // what --at takes on each side

// A time as the user gave it. Which instant it is depends on the recording.
struct time_option {
    const char *name, *text; // the option, and its value, which is NULL if it was not given
    enum { TIME_FROM_START, TIME_OF_DAY, TIME_DATED } form;
    int64_t ns;           // since the start, since midnight, or on a calendar that begins in 1970
    int64_t length_ns;    // a minute if it has no seconds, a day if it has only a date; else 0
    int64_t utc_offset_s; // NONE if it names no zone
};

struct time_range {
    struct time_option from, to, at;
};

// Each is a duration from the start (12s), a time of day (14:03, 14:03:07.250, 14:03:07Z) or ISO
// 8601, or is NULL. They are borrowed. Errors are STALL_ERROR_USAGE.
bool time_range_parse(struct time_range *range, const char *from, const char *to, const char *at,
                      GError **error);

// Places it on the clock of the recording at `path`, for reader_load. A time with no zone is in
// `zone`. A time of day is the one that lies in the recording, else the nearest. An end that lies
// outside is the recording's own. It fails, likewise, if no part of the recording is left, or if a
// time came round twice in it.
bool time_range_place(const struct time_range *range, const struct header *header, const char *path,
                      GTimeZone *zone, struct span *span, GError **error);
