// A table of `time` and named values. Each column of numbers becomes a series.
#include "profiler/import/notes.h"
#include "profiler/import/runs.h"
#include "profiler/import/table/grid.h"
#include "profiler/import/text/date.h"

#include <inttypes.h>
#include <math.h>

struct values {
    uint32_t series_id; // 0 until the column has held a number
    char *unit;         // that its readings are in; NULL until then
    int64_t words;      // cells before that with something else
};

struct columns {
    struct grid *grid;
    struct runs *runs;     // NULL for --into
    struct values *values; // for each column
    int time_column;       // or -1
    // The rest is of the present run.
    int64_t rows, last_ns;
    bool has_risen, has_fallen; // its time
    struct span seen;
};

static bool is_missing(const char *text)
{
    static const char *const words[] = {"",     "-",    "nan",  "na",       "n/a",
                                        "#n/a", "null", "none", "undefined"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static bool holds_values(const struct column *column)
{
    return *column->name && column->meaning != MEANING_TIME && column->meaning != MEANING_DATE;
}

// What turns a number in the unit `from` into one in `to`; NAN if nothing does.
static double conversion(const struct column *column, const char *from, const char *to)
{
    if (g_str_equal(from, to))
        return 1;
    for (enum dimension dimension = 0; dimension < DIMENSIONS; dimension++)
        if (unit_size(from, dimension) && unit_size(to, dimension))
            return unit_size(from, dimension) / unit_size(to, dimension);
    // A header's remark in brackets need not be a unit.
    return column->unit && g_str_equal(from, column->unit) ? 1 : NAN;
}

static void put_reading(const struct columns *columns, size_t index, int64_t time_ns, double value)
{
    writer_put(columns->grid->job->writer, TABLE_READING,
               &(struct reading){columns->values[index].series_id, time_ns, value, NONE, NONE});
}

static void begin_series(struct columns *columns, size_t index, const struct number *first)
{
    struct job *job = columns->grid->job;
    const struct column *column = layout_at(columns->grid->layout, index);
    const struct recording *into = job->options->into;
    for (size_t id = 1; into && id < into->series_count; id++)
        if (g_str_equal(into->series[id].name, column->name))
            job_fail(job,
                     "the recording already has a series '%s'; rename the column with "
                     "--columns, or leave it out with -",
                     column->name);

    struct values *values = &columns->values[index];
    g_free(values->unit);
    values->unit = g_strdup(column->meaning == MEANING_CPU            ? "%"
                            : column->unit                            ? column->unit
                            : unit_size(first->unit, DIMENSION_COUNT) ? ""
                                                                      : first->unit);
    values->series_id = writer_new_id(job->writer, TABLE_SERIES);
    writer_put(job->writer, TABLE_SERIES,
               &(struct series){.id = values->series_id,
                                .process_id =
                                    columns->runs ? runs_find(columns->runs, NULL)->process_id : 0,
                                .name = column->name,
                                .detail = job->name,
                                .unit = *values->unit ? values->unit : NULL,
                                .kind = SERIES_GAUGE,
                                .scale = 1});
    // With no times, only its place among the rows says which other readings one goes with.
    for (int64_t row = 0; columns->time_column < 0 && row < columns->rows && job_commit(job); row++)
        put_reading(columns, index, NONE, NAN);
    if (values->words)
        job_note(job, &note_table_not_numbers, column->name,
                 NOTE_NUMBER("line", columns->grid->line.number),
                 NOTE_NUMBER("cells", values->words));
}

// False if the cell should hold a number and has something else.
static bool read_cell(struct columns *columns, size_t index, int64_t time_ns)
{
    const struct column *column = layout_at(columns->grid->layout, index);
    const char *text = cells_get(columns->grid->cells, index);
    struct values *values = &columns->values[index];
    struct number number;
    bool is_number = grid_number(columns->grid, text, &number);
    if (is_number && !values->series_id)
        begin_series(columns, index, &number);
    if (!values->series_id) {
        values->words += !is_missing(text);
        return true;
    }
    double value = NAN;
    if (is_number) {
        const char *unit = *number.unit ? number.unit : column->unit ? column->unit : values->unit;
        value = (double)number.value * conversion(column, unit, values->unit);
    }
    put_reading(columns, index, time_ns, isfinite(value) ? value : NAN);
    return isfinite(value) || is_missing(text);
}

// Rows in no order seldom rise for long, and then fall below the first.
static bool starts_over(const struct columns *columns, int64_t time_ns)
{
    enum { RISING_ROWS = 4 };
    if (!columns->runs || columns->rows == 0 || columns->has_fallen || time_ns >= columns->last_ns)
        return false;
    return columns->grid->after_header || (columns->rows >= RISING_ROWS &&
                                           time_ns <= columns->seen.start_ns && columns->has_risen);
}

static void start_over(struct columns *columns)
{
    struct line line = {.number = columns->grid->line.number, .prefix.pid = NONE};
    runs_find(columns->runs, NULL)->seen = columns->seen;
    runs_restart(columns->runs, &line);
    for (size_t i = 0; i < columns->grid->layout->width; i++)
        columns->values[i].series_id = columns->values[i].words = 0;
    *columns = (struct columns){columns->grid, columns->runs, columns->values, columns->time_column,
                                .seen = NOTHING_SEEN};
}

static void follow_time(struct columns *columns, int64_t time_ns)
{
    if (starts_over(columns, time_ns))
        start_over(columns);
    bool was_ordered = !columns->has_risen || !columns->has_fallen;
    columns->has_risen |= columns->rows && time_ns > columns->last_ns;
    columns->has_fallen |= columns->rows && time_ns < columns->last_ns;
    if (was_ordered && columns->has_risen && columns->has_fallen)
        job_note(columns->grid->job, &note_table_time_turns_back, NULL,
                 NOTE_NUMBER("line", columns->grid->line.number));
    columns->last_ns = time_ns;
    span_include(&columns->seen, time_ns);
}

static void read_row(struct columns *columns)
{
    struct grid *grid = columns->grid;
    int64_t time_ns = columns->time_column < 0 ? NONE : grid_time(grid, columns->time_column);
    if (columns->time_column >= 0 && time_ns == NONE)
        return;
    if (columns->time_column < 0 && !layout_has_value(grid->cells)) {
        grid_unreadable(grid, "no numbers");
        return;
    }
    if (time_ns != NONE)
        follow_time(columns, time_ns);
    const char *faulty = NULL;
    for (size_t i = 0; i < grid->layout->width; i++)
        if (holds_values(layout_at(grid->layout, i)) && !read_cell(columns, i, time_ns))
            faulty = layout_at(grid->layout, i)->name;
    if (faulty) {
        g_autofree char *why =
            g_strdup_printf("only '%s', which is not a number in its unit", faulty);
        grid_unreadable(grid, why);
    }
    columns->rows++;
    grid->job->records++;
}

static void check_overlap(struct job *job, struct span seen)
{
    const struct header *header = &job->options->into->header;
    if (job->records == 0 || (seen.start_ns <= header->end_ns && seen.end_ns >= header->start_ns))
        return;
    int64_t to_wall_ns = header->wall_ns - header->clock_ns;
    g_autofree char *first = date_format(seen.start_ns + to_wall_ns);
    g_autofree char *last = date_format(seen.end_ns + to_wall_ns);
    g_autofree char *start = date_format(header->start_ns + to_wall_ns);
    g_autofree char *end = date_format(header->end_ns + to_wall_ns);
    job_fail(job,
             "it runs from %s to %s, and does not overlap the recording, from %s to %s; if "
             "its times are in another zone, set TZ to that",
             first, last, start, end);
}

static void end_columns(struct columns *columns)
{
    struct job *job = columns->grid->job;
    bool any = false;
    for (size_t i = 0; i < columns->grid->layout->width; i++) {
        const struct column *column = layout_at(columns->grid->layout, i);
        any |= columns->values[i].unit != NULL;
        if (!columns->values[i].unit && holds_values(column) && job->records && !job->failure)
            job_note(job,
                     column->meaning >= MEANING_LOAD ? &note_table_no_numbers_needed
                                                     : &note_table_no_numbers,
                     column->name);
        g_free(columns->values[i].unit);
    }
    if (!any && job->records)
        job_fail(job, "it has no column of numbers besides the time");
}

static void read_series(struct job *job)
{
    g_autoptr(Grid) grid = grid_open(job);
    if (!grid)
        return;
    g_autofree struct values *values = g_new0(struct values, grid->layout->width);
    static const struct run_class class = {0};
    struct columns columns = {grid, job->options->into ? NULL : runs_new(job, &class), values,
                              layout_column(grid->layout, MEANING_TIME), .seen = NOTHING_SEEN};
    if (columns.time_column < 0)
        columns.time_column = layout_column(grid->layout, MEANING_DATE);
    if (columns.time_column < 0 && (job->options->into || job->options->span))
        job_fail(job,
                 "it has no column 'time', which --into and --span need; name it with --columns");
    while (grid_next(grid))
        read_row(&columns);
    end_columns(&columns);

    if (job->options->into) {
        check_overlap(job, columns.seen);
        return;
    }
    runs_find(columns.runs, NULL)->seen = columns.seen;
    runs_end(columns.runs);
    if (layout_column(grid->layout, MEANING_DURATION) >= 0 && job->records && !job->failure)
        job_note(job, &note_table_duration_as_series, NULL);
}

const struct format series_format = {.name = "series", .read = read_series};
