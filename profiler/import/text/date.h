// Dates and times of day, as logs and spreadsheets spell them.
#pragma once

#include "schema/rows.h"

#define NS_PER_DAY (86400 * NS_PER_S)

struct date {
    int year, month, day; // 0 where the text has none
    bool either_order;    // as in 01/02/2024: `month` is the first number and `day` the second
    bool has_time, has_zone;
    int64_t time_ns;   // since midnight
    int64_t offset_ns; // east of UTC
};

// Reads a date, a time of day, or both, and moves `*at` past it.
bool date_scan(const char **at, struct date *date);

// Nanoseconds since the Unix epoch, or NONE if there is no such day from 1970 to 2095. A date that
// names no zone is in `zone`, or in UTC if that is NULL.
int64_t date_wall_ns(const struct date *date, GTimeZone *zone);

// "2024-01-31 12:00:00 UTC"
char *date_format(int64_t wall_ns);
