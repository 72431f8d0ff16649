// Finds the separator and the header of a table, and what its columns mean.
#pragma once

#include "profiler/import/table/cells.h"
#include "profiler/import/text/lines.h"

enum meaning {
    MEANING_NONE,
    MEANING_TIME,
    MEANING_DATE,
    MEANING_START,
    MEANING_END,
    MEANING_DURATION,
    MEANING_KIND,
    MEANING_THREAD,
    MEANING_LOAD,
    MEANING_CPU,
    MEANINGS,
};

struct column {
    char *name; // in lower case, with _ for spaces; empty for a column to pass over
    char *unit; // NULL if the header gives none
    enum meaning meaning;
};

struct layout {
    char separator;
    bool prefixed;    // rows are in line.text, and not in line.whole
    size_t first_row; // for lines_peek
    size_t width;     // of the header; with none, of the first row
    GArray *columns;  // struct column
    bool has_values;  // false for a header alone
};

// Looks ahead in `lines`. `names` is "NAME,...", which stand in for the header's; it may be NULL.
// Returns NULL if the lines are no table, or have no header and no `names`.
struct layout *layout_find(struct lines *lines, const char *names);
void layout_free(struct layout *layout);
typedef struct layout Layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

// The first column of that meaning, or -1.
int layout_column(const struct layout *layout, enum meaning meaning);

static inline const struct column *layout_at(const struct layout *layout, size_t index)
{
    return &g_array_index(layout->columns, struct column, index);
}

static inline const char *layout_row(const struct layout *layout, const struct line *line)
{
    return layout->prefixed ? line->text : line->whole;
}

// Whether any cell is a number or a date.
bool layout_has_value(const struct cells *cells);
