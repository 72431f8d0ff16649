// Reads the small parts of a line. Each function moves `*at` past what it read, or returns false
// and leaves it alone.
#pragma once

#include "schema/rows.h"

#include <string.h>

#define DIGITS "0123456789"

// No time or duration that is read is longer, so that a few can be added. It is 31 years.
#define SCAN_LIMIT_NS (NS_PER_S * NS_PER_S)
// A time that is later than that is Unix time, up to this, in the year 2096.
#define WALL_LIMIT_NS (4 * SCAN_LIMIT_NS)

static inline bool scan_text(const char **at, const char *text)
{
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

// Up to the end of the next `text`.
bool scan_past(const char **at, const char *text);

// One or more of `characters`.
bool scan_any(const char **at, const char *characters);

// One or more spaces or tabs.
bool scan_blanks(const char **at);

// Digits, with no sign.
bool scan_integer(const char **at, int64_t *number);

// A count of `unit_ns`, with a point or a comma before its fraction if it has one. It is under
// SCAN_LIMIT_NS.
bool scan_decimal(const char **at, int64_t unit_ns, int64_t *time_ns);

// Seconds in the same form, which may be Unix time: under WALL_LIMIT_NS.
bool scan_seconds(const char **at, int64_t *time_ns);
