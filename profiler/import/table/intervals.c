// A table of `start`, `end` or `duration`, and perhaps `kind` and `thread`. Rows may overlap,
// and be in any order; runs are split only at a repeated header. Stalls that name no thread are put
// on as many as keep them apart, up to LANE_LIMIT.
#include "profiler/import/notes.h"
#include "profiler/import/runs.h"
#include "profiler/import/table/grid.h"

#include <inttypes.h>

enum { LANE_LIMIT = 256 };

struct intervals {
    struct grid *grid;
    int start, end, duration, kind, thread; // columns, or -1
    int64_t unknown_kinds;
};

struct history {
    int64_t last_start_ns;
    // Stalls that name no thread and overlap must be on different ones. A lane stands for such a
    // thread, and is busy from its earliest stall to its latest.
    size_t lane_count;
    struct span lanes[LANE_LIMIT];
};

static const char *cell(const struct intervals *table, int column)
{
    return column < 0 ? "" : cells_get(table->grid->cells, column);
}

static bool read_span(struct intervals *table, struct span *span)
{
    struct grid *grid = table->grid;
    bool has_end =
        table->end >= 0 && (*cell(table, table->end) || table->duration < 0 || table->start < 0);
    int64_t first_ns = grid_time(grid, table->start >= 0 ? table->start : table->end);
    if (first_ns == NONE)
        return false;
    if (table->start >= 0 && has_end) {
        *span = (struct span){first_ns, grid_time(grid, table->end)};
        if (span->end_ns != NONE && span->end_ns < span->start_ns)
            grid_unreadable(grid, "it ends before it starts");
        return span->end_ns >= span->start_ns;
    }
    int64_t duration_ns = grid_duration(grid, table->duration);
    if (duration_ns == NONE)
        return false;
    *span = has_end ? (struct span){first_ns - duration_ns, first_ns}
                    : (struct span){first_ns, first_ns + duration_ns};
    return true;
}

// A word that is not one of our kinds is taken for the cause of a pause.
static enum kind read_kind(struct intervals *table, const char **cause)
{
    const char *text = cell(table, table->kind);
    g_autofree char *word = g_strdelimit(g_ascii_strdown(text, -1), "_ ", '-');
    int kind = names_find(kind_names, word);
    if (kind >= 0 || !*text || g_str_equal(word, "pause"))
        return MAX(kind, KIND_STW);
    *cause = text;
    if (table->unknown_kinds++ == 0) {
        g_autofree char *kinds = g_strjoinv(", ", (char **)kind_names);
        job_note(table->grid->job, &note_table_unknown_kind, NULL,
                 NOTE_NUMBER("line", table->grid->line.number),
                 NOTE_TEXT("cell", job_excerpt(text).text), NOTE_TEXT("kinds", kinds));
    }
    return KIND_STW;
}

static uint32_t free_lane(struct run *run, struct span span)
{
    struct history *history = run->state;
    size_t lane = 0;
    while (lane < history->lane_count && span_length(span_clip(history->lanes[lane], span)) > 0)
        lane++;
    lane = MIN(lane, LANE_LIMIT - 1);
    if (lane == history->lane_count)
        history->lanes[history->lane_count++] = span;
    span_include_all(&history->lanes[lane], span);
    char name[32];
    g_snprintf(name, sizeof name, "unnamed %zu", lane + 1);
    return run_thread(run, name);
}

static void read_row(struct intervals *table, struct runs *runs)
{
    struct span span;
    if (!read_span(table, &span))
        return;
    const struct line *line = &table->grid->line;
    struct run *run = runs_find(runs, line);
    if (table->grid->after_header && span_has_any(run->seen) &&
        span.start_ns <= ((struct history *)run->state)->last_start_ns)
        run = runs_restart(runs, line);
    ((struct history *)run->state)->last_start_ns = span.start_ns;

    const char *cause = NULL, *thread = cell(table, table->thread);
    enum kind kind = read_kind(table, &cause);
    uint32_t thread_id = *thread ? run_thread(run, thread) : 0;
    if (kind == KIND_STW)
        run_pause(run, span, NONE, thread_id, cause);
    else if (kind < KIND_WORKING)
        run_stall(run, span, thread_id ? thread_id : free_lane(run, span), kind);
    span_include_all(&run->seen, span);
    table->grid->job->records++;
}

static void read_intervals(struct job *job)
{
    g_autoptr(Grid) grid = grid_open(job);
    if (!grid)
        return;
    const struct layout *layout = grid->layout;
    struct intervals table = {grid,
                              layout_column(layout, MEANING_START),
                              layout_column(layout, MEANING_END),
                              layout_column(layout, MEANING_DURATION),
                              layout_column(layout, MEANING_KIND),
                              layout_column(layout, MEANING_THREAD)};
    if ((table.start >= 0) + (table.end >= 0) + (table.duration >= 0) < 2) {
        job_fail(job, "intervals need the column 'start', and 'end' or 'duration'; name them in "
                      "the header or with --columns");
        return;
    }
    static const struct run_class class = {.state_bytes = sizeof(struct history)};
    struct runs *runs = runs_new(job, &class);
    while (grid_next(grid))
        read_row(&table, runs);
    runs_end(runs);
    if (!job->options->span && !job->failure && job->records)
        job_note(job, &note_table_no_span, NULL);
}

const struct format intervals_format = {.name = "intervals", .read = read_intervals};
