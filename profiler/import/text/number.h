// Numbers, as people and spreadsheets write them.
#pragma once

#include "profiler/import/text/unit.h"
#include "schema/rows.h"

struct number {
    long double value; // wide enough for Unix time in nanoseconds
    char mark;         // '.' or ',' if the text shows that to be its decimal mark; else 0
    char doubtful;     // as in 1,234: `value` takes this for the mark, but it may part thousands
    const char *unit;  // the rest of the text; may be empty
};

// False unless all of `text` is a number, perhaps followed by a word. `unit` points into `text`.
bool number_parse(const char *text, struct number *number);

// A time as a file or the user gives it.
struct instant {
    int64_t ns;
    bool is_wall; // since the Unix epoch; otherwise on the file's own clock
};

// The time that is `ns` nanoseconds from zero. One that is too late for anything but Unix time is
// taken as that. Its `ns` is NONE if it is too late for that too.
struct instant instant_from_ns(long double ns);
