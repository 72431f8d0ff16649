// Splits a row of a table into cells.
#pragma once

#include "schema/error.h"

#include <csv.h>

enum { COLUMN_LIMIT = 1000 };

// Besides a character, a separator may be any blanks, or only a tab or two or more spaces.
enum { SEPARATOR_BLANKS = ' ', SEPARATOR_WIDE_BLANKS = '_' };

static inline bool separator_is_blank(char separator)
{
    return separator == SEPARATOR_BLANKS || separator == SEPARATOR_WIDE_BLANKS;
}

struct cells {
    size_t count;   // without empty ones at the end; COLUMN_LIMIT + 1 if there are more than that
    bool misquoted; // the last cell runs on to the row's end, for want of a closing quote before a
                    // separator
    bool open;      // and the next line may close it
    const char *at[COLUMN_LIMIT + 1]; // unquoted and trimmed

    // The rest is private.
    size_t split; // with the empty ones
    GString *text;
    struct csv_parser parser;
};

struct cells *cells_new(void);
void cells_free(struct cells *cells);
typedef struct cells Cells;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cells, cells_free)

// Blanks do not part a number from its unit, a date from its time, or a name from "(ms)".
// Comments, rules such as "|---|---|" and code fences have no cells.
void cells_split(struct cells *cells, const char *row, char separator);

// Empty past the last.
static inline const char *cells_get(const struct cells *cells, size_t index)
{
    return index < cells->count ? cells->at[index] : "";
}
