// Dates and times of day, as logs and spreadsheets spell them.
#pragma once

#include "profiler/import/text/zone.h"

#define NS_PER_DAY (86400 * NS_PER_S)

struct date {
    int year, month, day; // 0 where the text has none
    bool either_order;    // as in 01/02/2024: `month` is the first number and `day` the second
    bool has_time, has_zone;
    int64_t time_ns;                  // since midnight
    int64_t offset_ns;                // east of UTC
    const struct zone *doubtful_zone; // it names one that has several meanings, and lacks has_zone
};

// Reads a date, a time of day, or both, and moves `*at` past it.
bool date_scan(const char **at, struct date *date);

// Whether all of `text` is minutes and seconds, as in 01:02.5. Without `needs_fraction`, 01:02 is.
bool date_parse_stopwatch(const char *text, bool needs_fraction, int64_t *time_ns);

// The date for a spreadsheet's count of days, to the millisecond. False if it is not from 1970 to
// 2095.
bool date_from_day_number(long double days, struct date *date);

// Nanoseconds since the Unix epoch, or NONE if there is no such day from 1970 to 2095, or its zone
// is doubtful. A date that names no zone is in `zone`, or in UTC if that is NULL.
int64_t date_wall_ns(const struct date *date, GTimeZone *zone);

// "2024-01-31 12:00:00 UTC"
char *date_format(int64_t wall_ns);
