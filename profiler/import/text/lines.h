// The lines of a text, whatever its line ends, without byte order marks, colour codes, NULs,
// no-break spaces, or the prefixes of prefix.h. They are bytes, not checked for UTF-8. Memory does
// not grow with the text's length.
#pragma once

#include "profiler/import/text/bytes.h"
#include "profiler/import/text/prefix.h"

enum { LINE_LIMIT_MIB = 4 };

struct line {
    const char *text;  // what the program printed
    const char *whole; // the same, after whatever may be either a prefix or a table's first column
    int64_t number;    // from 1
    bool ended;        // false for a last line that has no line end
    struct prefix prefix;
};

struct lines;

// `bytes` is borrowed.
struct lines *lines_new(struct bytes *bytes);
void lines_free(struct lines *lines);
typedef struct lines Lines;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lines, lines_free)

// The next line, valid until the next call; NULL at the end or after a failure.
const struct line *lines_next(struct lines *lines);

// A line that is still to come: 0 is the next. It is NULL past the end, and past the first
// thousand lines or the first megabyte. It is valid until lines_next has passed it.
const struct line *lines_peek(struct lines *lines, size_t index);

// Whether the text so far is UTF-16 with letters beyond ASCII, which its lines do not keep.
bool lines_lost_letters(const struct lines *lines);

// False if the text ended early because a line is too long.
bool lines_check(const struct lines *lines, GError **error);
