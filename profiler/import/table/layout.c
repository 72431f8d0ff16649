#include "profiler/import/table/layout.h"

#include "profiler/import/text/date.h"
#include "profiler/import/text/number.h"
#include "profiler/import/text/scan.h"

enum { TITLE_LINES = 100, ROWS_COMPARED = 20, NAME_BYTES = 200 };

static const char *const spellings[MEANINGS][8] = {
    [MEANING_TIME] = {"time", "timestamp", "datetime", "date_time", "ts"},
    [MEANING_DATE] = {"date"},
    [MEANING_START] = {"start", "start_time", "starttime", "begin"},
    [MEANING_END] = {"end", "end_time", "endtime", "stop"},
    [MEANING_DURATION] = {"duration", "dur"},
    [MEANING_KIND] = {"kind"},
    [MEANING_THREAD] = {"thread", "tid", "thread_id", "thread_name"},
    [MEANING_LOAD] = {"load"},
    [MEANING_CPU] = {"cpu"},
};

static bool takes_unit(enum meaning meaning, const char *unit)
{
    if (meaning == MEANING_CPU)
        return unit_size(unit, DIMENSION_CPU);
    return meaning <= MEANING_DURATION &&
           (unit_size(unit, DIMENSION_TIME) || g_str_equal(unit, "utc"));
}

// A unit may end the name: "start_ms".
static void find_meaning(struct column *column)
{
    for (enum meaning meaning = MEANING_TIME; meaning < MEANINGS; meaning++) {
        for (const char *const *spelling = spellings[meaning]; *spelling; spelling++) {
            const char *rest = column->name;
            if (!scan_text(&rest, *spelling))
                continue;
            scan_text(&rest, "_");
            if (*rest && (column->unit || !takes_unit(meaning, rest)))
                continue;
            column->meaning = meaning;
            column->unit = *rest ? g_strdup(rest) : column->unit;
            column->name[strlen(*spelling)] = 0;
            return;
        }
    }
}

// "Start time (ms)", "%CPU"
static struct column read_name(const char *cell)
{
    g_autofree char *cut = g_strndup(cell, MIN(strlen(cell), NAME_BYTES));
    char *name = g_utf8_validate(cut, -1, NULL) ? g_utf8_normalize(cut, -1, G_NORMALIZE_NFKC)
                                                : g_strdup(cut);
    struct column column = {0};
    char *bracket = strpbrk(name, "(["), *percent = strchr(name, '%');
    if (bracket && bracket > name && strchr(")]", name[strlen(name) - 1])) {
        column.unit = g_strstrip(g_strndup(bracket + 1, strlen(bracket) - 2));
        *bracket = 0;
    } else if (percent) {
        column.unit = g_strdup("%");
        *percent = ' ';
    }
    column.name = g_ascii_strdown(g_strdelimit(g_strstrip(name), " \t\n", '_'), -1);
    g_free(name);
    find_meaning(&column);
    return column;
}

static void clear_column(void *column)
{
    g_free(((struct column *)column)->name);
    g_free(((struct column *)column)->unit);
}

static size_t count_meanings(const struct cells *cells)
{
    size_t count = 0;
    for (size_t i = 0; i < cells->count; i++) {
        struct column column = read_name(cells->at[i]);
        count += column.meaning != MEANING_NONE;
        clear_column(&column);
    }
    return count;
}

bool layout_has_value(const struct cells *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        const char *at = cells->at[i];
        if (number_parse(at, &(struct number){0}) ||
            date_parse_stopwatch(at, true, &(int64_t){0}) ||
            (date_scan(&at, &(struct date){0}) && !*at))
            return true;
    }
    return false;
}

static bool is_row_of_units(const struct cells *cells)
{
    for (size_t i = 0; i < cells->count; i++) {
        g_autofree char *unit = g_strstrip(g_strdelimit(g_strdup(cells->at[i]), "()[]", ' '));
        if (unit_size(unit, DIMENSION_TIME) || unit_size(unit, DIMENSION_CPU))
            return !layout_has_value(cells);
    }
    return false;
}

// A way to read the lines. The indexes are for lines_peek, or -1.
struct candidate {
    char separator;
    int header, units, first_row;
    size_t meanings, regular_rows, width;
};

struct search {
    struct lines *lines;
    struct layout *layout;
    struct cells *cells;
    size_t named; // columns that the user named
};

// A header may be written as a comment.
static bool split(const struct search *search, int index, char separator, bool as_header)
{
    const struct line *line = lines_peek(search->lines, index);
    const char *row = line ? layout_row(search->layout, line) : "";
    cells_split(search->cells, as_header ? row + strspn(row, "#") : row, separator);
    return line != NULL;
}

// Finds the rows that follow a header at `from`, or begin there.
static void follow(const struct search *search, struct candidate *candidate, int from)
{
    size_t compared = 0;
    for (int i = from; compared < ROWS_COMPARED && i < from + TITLE_LINES &&
                       split(search, i, candidate->separator, false);
         i++) {
        if (search->cells->count == 0)
            continue;
        if (compared == 0 && candidate->units < 0 && is_row_of_units(search->cells)) {
            candidate->units = i;
            continue;
        }
        bool has_value = layout_has_value(search->cells);
        if (compared++ == 0 && has_value)
            candidate->first_row = i;
        if (candidate->first_row < 0 && candidate->meanings < 2)
            return;
        candidate->regular_rows += has_value && search->cells->count == candidate->width;
    }
}

// 0 for no table. Otherwise by the fit of --columns, then by known names, then by regular rows.
static int64_t rank(const struct search *search, const struct candidate *candidate)
{
    bool fits_names = candidate->width == search->named;
    if (candidate->regular_rows == 0 && candidate->meanings < 2 &&
        (candidate->meanings == 0 || candidate->first_row < 0))
        return 0;
    return (int64_t)(fits_names && candidate->regular_rows) << 32 |
           (int64_t)candidate->meanings << 16 | (int64_t)candidate->regular_rows;
}

// Of equals, the earlier separator wins.
static struct candidate find_best(const struct search *search)
{
    static const char separators[] = {'\t', ';', ',', '|', SEPARATOR_WIDE_BLANKS, SEPARATOR_BLANKS};
    struct candidate best = {0};
    for (size_t s = 0; s < sizeof separators; s++) {
        bool among_values = false;
        for (int i = 0; i < TITLE_LINES && split(search, i, separators[s], true); i++) {
            struct candidate candidate = {separators[s], i, -1, -1, .width = search->cells->count};
            if (candidate.width < 2)
                continue;
            candidate.meanings = count_meanings(search->cells);
            // A column may be named 200; but a log's line may well have a number and "start".
            size_t meanings_needed = separator_is_blank(separators[s]) ? 2 : 1;
            bool is_header =
                candidate.meanings >= meanings_needed || !layout_has_value(search->cells);
            bool is_first = !is_header && !among_values;
            among_values = !is_header;
            if (!is_header && !(is_first && search->named))
                continue;
            candidate.header = is_header ? i : -1;
            follow(search, &candidate, i + (candidate.header >= 0));
            if (rank(search, &candidate) > rank(search, &best))
                best = candidate;
        }
    }
    return best;
}

// Whether what may be a prefix is one: if so, a header has it as well as the rows.
static bool is_prefixed(struct lines *lines)
{
    const struct line *first = lines_peek(lines, 0), *second = lines_peek(lines, 1);
    return first && second && first->text != first->whole && second->text != second->whole &&
           g_str_equal(first->prefix.stream, second->prefix.stream) &&
           (*first->prefix.stream || !g_ascii_isdigit(first->text[strspn(first->text, " \t")]));
}

static void read_header(const struct search *search, const struct candidate *best)
{
    GArray *columns = search->layout->columns;
    split(search, best->header, best->separator, true);
    for (size_t i = 0; i < search->cells->count; i++) {
        struct column column = read_name(search->cells->at[i]);
        g_array_append_val(columns, column);
    }
    if (best->units < 0)
        return;
    split(search, best->units, best->separator, false);
    for (size_t i = 0; i < MIN(columns->len, search->cells->count); i++) {
        struct column *column = &g_array_index(columns, struct column, i);
        if (!column->unit && *search->cells->at[i])
            column->unit = g_strstrip(g_strdelimit(g_strdup(search->cells->at[i]), "()[]", ' '));
    }
}

// A unit in the file's header holds unless the new name has one.
static void rename_columns(GArray *columns, char **names)
{
    g_array_set_size(columns, g_strv_length(names));
    for (guint i = 0; i < columns->len; i++) {
        struct column *old = &g_array_index(columns, struct column, i);
        struct column column = read_name(g_str_equal(names[i], "-") ? "" : names[i]);
        column.unit = column.unit ? column.unit : g_steal_pointer(&old->unit);
        clear_column(old);
        *old = column;
    }
}

struct layout *layout_find(struct lines *lines, const char *names)
{
    g_auto(GStrv) given = names ? g_strsplit(names, ",", COLUMN_LIMIT) : NULL;
    g_autoptr(Cells) cells = cells_new();
    g_autoptr(Layout) layout = g_new0(struct layout, 1);
    layout->columns = g_array_new(false, true, sizeof(struct column));
    g_array_set_clear_func(layout->columns, clear_column);
    layout->prefixed = is_prefixed(lines);

    struct search search = {lines, layout, cells, given ? g_strv_length(given) : 0};
    struct candidate best = find_best(&search);
    if (!best.width)
        return NULL;
    layout->separator = best.separator;
    layout->width = best.width;
    layout->has_values = best.first_row >= 0 || best.regular_rows > 0;
    layout->first_row = best.header < 0 ? MAX(best.first_row, 0) : MAX(best.header, best.units) + 1;
    if (best.header >= 0)
        read_header(&search, &best);
    if (given)
        rename_columns(layout->columns, given);
    return g_steal_pointer(&layout);
}

void layout_free(struct layout *layout)
{
    if (layout)
        g_array_unref(layout->columns);
    g_free(layout);
}

int layout_column(const struct layout *layout, enum meaning meaning)
{
    for (guint i = 0; i < layout->columns->len; i++)
        if (layout_at(layout, i)->meaning == meaning)
            return (int)i;
    return -1;
}
