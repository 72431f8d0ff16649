#include "profiler/import/table/grid.h"

#include "profiler/import/notes.h"
#include "profiler/import/text/date.h"
#include "profiler/import/text/scan.h"

#include <inttypes.h>

enum { QUOTED_LINES = 100, HEADER_BYTES_COMPARED = 1 << 16 };

// Notes what a cell shows of the decimal mark, of the order of day and month, and of minutes.
static void learn(struct grid *grid, enum meaning meaning, const char *text)
{
    struct number number;
    struct date date;
    if (number_parse(text, &number)) {
        grid->has_points |= number.mark == '.';
        grid->has_commas |= number.mark == ',';
    } else if (date_parse_stopwatch(text, true, &(int64_t){0})) {
        grid->times_are_minutes |= meaning >= MEANING_TIME && meaning <= MEANING_END;
        grid->durations_are_minutes |= meaning == MEANING_DURATION;
    } else if (date_scan(&text, &date) && date.either_order && !grid->order) {
        grid->order = date.month > 12 ? ORDER_DAY_FIRST
                      : date.day > 12 ? ORDER_MONTH_FIRST
                                      : ORDER_UNKNOWN;
    }
}

static bool check_layout(struct job *job, const struct layout *layout)
{
    if (!layout) {
        job_fail(job, "it has no header above rows of numbers; name its columns, as in "
                      "--columns start,duration or --columns time,load,cpu");
        return false;
    }
    if (!layout->has_values)
        job_fail(job, "it has a header, but no rows of numbers");
    else if (layout->width > COLUMN_LIMIT)
        job_fail(job, "it has over %d columns, which is the limit", COLUMN_LIMIT);
    else if (layout->columns->len != layout->width)
        job_fail(job,
                 "it has %zu columns, and --columns names %u; name each, with - for one to "
                 "leave out",
                 layout->width, layout->columns->len);
    for (guint i = 0; !job->failure && i < layout->columns->len; i++) {
        const struct column *column = layout_at(layout, i);
        for (guint j = 0; j < i && *column->name; j++)
            if (g_str_equal(column->name, layout_at(layout, j)->name))
                job_fail(job, "columns %u and %u are both '%s'; rename one with --columns", j + 1,
                         i + 1, column->name);
    }
    return !job->failure;
}

struct grid *grid_open(struct job *job)
{
    g_autoptr(Layout) layout = layout_find(job->lines, job->options->columns);
    if (!check_layout(job, layout))
        return NULL;
    struct grid *grid = g_new(struct grid, 1);
    *grid = (struct grid){.job = job,
                          .cells = cells_new(),
                          .row = g_string_new(NULL),
                          .header = g_string_new(NULL),
                          .day_wall_ns = NONE,
                          .zone = job->options->into ? g_time_zone_new_local() : NULL};
    const struct line *line;
    for (size_t i = layout->first_row; (line = lines_peek(job->lines, i)); i++) {
        cells_split(grid->cells, layout_row(layout, line), layout->separator);
        for (size_t j = 0; j < MIN(grid->cells->count, layout->width); j++)
            learn(grid, layout_at(layout, j)->meaning, grid->cells->at[j]);
    }
    for (size_t i = 0; i < layout->first_row && (line = job_line(job)); i++)
        g_string_append_printf(grid->header, "\n%s\n", layout_row(layout, line));
    grid->layout = g_steal_pointer(&layout);
    return grid;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    layout_free(grid->layout);
    cells_free(grid->cells);
    g_string_free(grid->row, true);
    g_string_free(grid->header, true);
    g_clear_pointer(&grid->zone, g_time_zone_unref);
    g_free(grid);
}

// A quoted cell may hold line breaks.
static bool read_row(struct grid *grid)
{
    const struct line *line = job_line(grid->job);
    if (!line)
        return false;
    grid->line = *line;
    if (!grid->layout->prefixed && line->text != line->whole) // it is the first column
        grid->line.prefix = (struct prefix){.wall_ns = NONE, .pid = NONE};
    g_string_assign(grid->row, layout_row(grid->layout, line));
    cells_split(grid->cells, grid->row->str, grid->layout->separator);
    for (int count = 1; grid->cells->open && line->ended; count++) {
        bool room = count < QUOTED_LINES && grid->row->len < (size_t)LINE_LIMIT_MIB << 20;
        line = room ? job_line(grid->job) : NULL;
        if (!line) {
            job_fail(grid->job, "line %" PRId64 " opens a quote that is never closed; close it",
                     grid->line.number);
            return false;
        }
        g_string_append(g_string_append_c(grid->row, ' '), layout_row(grid->layout, line));
        grid->line.ended = line->ended;
        if (strchr(line->whole, '"'))
            cells_split(grid->cells, grid->row->str, grid->layout->separator);
    }
    grid->line.text = grid->line.whole = grid->row->str;
    return true;
}

static bool is_summary(const struct cells *cells)
{
    static const char *const words[] = {"total", "totals", "sum", "average", "mean", NULL};
    size_t first = 0;
    while (!*cells->at[first])
        first++;
    if (!g_ascii_isalpha(*cells->at[first]))
        return false;
    g_autofree char *word = g_ascii_strdown(cells->at[first], -1);
    return names_find(words, g_strchomp(g_strdelimit(word, ":", ' '))) >= 0;
}

static bool repeats_header(const struct grid *grid)
{
    if (g_ascii_isdigit(*grid->row->str))
        return false;
    g_autofree char *line = g_strconcat("\n", grid->row->str, "\n", NULL);
    return grid->header->len < HEADER_BYTES_COMPARED && strstr(grid->header->str, line);
}

// A last row with no line end may have lost digits. Where all the others have as many decimals as
// each other, that shows.
static bool is_whole(struct grid *grid)
{
    const char *last = cells_get(grid->cells, grid->layout->width - 1), *mark = strpbrk(last, ".,");
    size_t decimals = mark ? strlen(mark) : 0;
    if (grid->line.ended) {
        bool alike = grid->row_count++ == 0 || decimals == grid->last_decimals;
        grid->last_may_be_empty |= !*last;
        grid->last_decimals = alike ? decimals : SIZE_MAX;
        return true;
    }
    if (grid->row_count > 0 && (grid->cells->open || (!*last && !grid->last_may_be_empty) ||
                                (grid->row_count >= 3 && grid->last_decimals != SIZE_MAX &&
                                 decimals < grid->last_decimals)))
        return false;
    job_note(grid->job, &note_table_no_line_end, NULL, NOTE_NUMBER("line", grid->line.number));
    return true;
}

// With blanks between cells, or a stray quote, a row that lacks a number does not say which.
static bool has_its_cells(const struct grid *grid)
{
    const struct layout *layout = grid->layout;
    bool unsure = separator_is_blank(layout->separator) || grid->cells->misquoted;
    for (size_t i = grid->cells->count; unsure && i < layout->width; i++)
        if (layout_at(layout, i)->meaning != MEANING_KIND &&
            layout_at(layout, i)->meaning != MEANING_THREAD)
            return false;
    return grid->cells->count <= layout->width;
}

void grid_unreadable(struct grid *grid, const char *why)
{
    job_unreadable(grid->job, &grid->line, why);
    // A row with no value is a remark, such as "(2 rows)".
    grid->job->lacks_records |= grid->line.ended && layout_has_value(grid->cells);
}

bool grid_next(struct grid *grid)
{
    grid->after_header = false;
    while (read_row(grid)) {
        if (grid->cells->count == 0 || is_summary(grid->cells))
            continue;
        if (repeats_header(grid))
            grid->after_header = true;
        else if (!has_its_cells(grid))
            grid_unreadable(grid, grid->cells->count > grid->layout->width
                                      ? "more cells than the header"
                                      : "fewer cells than the header");
        else if (is_whole(grid))
            return true;
    }
    return false;
}

bool grid_number(struct grid *grid, const char *text, struct number *number)
{
    if (!number_parse(text, number))
        return false;
    grid->has_points |= number->mark == '.';
    grid->has_commas |= number->mark == ',';
    if (!number->doubtful)
        return true;

    char mark = grid->has_points == grid->has_commas ? 0 : grid->has_points ? '.' : ',';
    // Semicolons are what a spreadsheet writes where the comma is the decimal mark.
    bool semicolons = grid->layout->separator == ';';
    if (!grid->has_points && !grid->has_commas && (semicolons || number->doubtful == '.'))
        mark = number->doubtful;
    if (!mark)
        job_fail(grid->job,
                 "line %" PRId64 ": '%.40s' may have a decimal mark or a thousands "
                 "separator; write numbers without separators, and with a decimal point",
                 grid->line.number, text);
    if (semicolons && mark == '.' && !grid->has_points) {
        job_note(grid->job, &note_table_decimal_mark, NULL, NOTE_NUMBER("line", grid->line.number),
                 NOTE_TEXT("cell", job_excerpt(text).text));
        grid->has_points = true;
    }
    if (mark != number->doubtful)
        number->value *= 1000;
    return mark != 0;
}
