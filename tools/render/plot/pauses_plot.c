// Each pause as a bar at its time: its sync phase below, its work phase above.
#include "analyzers/words.h"
#include "tools/render/plot/plots.h"

#define LEAST_BAR_WIDTH 1.2

enum part { PART_SYNC, PART_WORK, PART_WHOLE, PART_ONE_THREAD, PART_COUNT };

static const struct {
    uint32_t colour;
    const char *label;
} parts[] = {
    [PART_SYNC] = {0xb34700, "sync: waiting for threads to stop"},
    [PART_WORK] = {0x56b4e9, "work"},
    [PART_WHOLE] = {0x404040, "pause, phases unknown"},
    [PART_ONE_THREAD] = {0x009e73, "pause of one thread"},
};

static const char *pauses_lack(const json_t *document)
{
    if (json_is_object(json_object_get(document, "pauses")) &&
        json_is_object(json_object_get(document, "timeline")))
        return NULL;
    return "it has no source of pauses; record as root, with --pause SYMBOL if the runtime is not "
           "recognised";
}

// Returns the bit of each part that it drew.
static unsigned draw_pause(const struct chart *chart, const struct sheet *sheet,
                           const json_t *pause)
{
    int64_t start_ns = member_integer(pause, "start_ns"), end_ns = member_integer(pause, "end_ns");
    int64_t sync_ns = member_integer(pause, "sync_ns");
    double x = chart_x(chart, sheet_instant(sheet, start_ns));
    double width = MAX(chart_x(chart, sheet_instant(sheet, end_ns)) - x, LEAST_BAR_WIDTH);
    double bottom = chart_y(chart, 0), top = MIN(chart_y(chart, end_ns - start_ns), bottom - 0.8);
    enum part part = g_strcmp0(member_text(pause, "scope"), "thread") == 0 ? PART_ONE_THREAD
                     : sync_ns == NONE                                     ? PART_WHOLE
                                                                           : PART_WORK;
    canvas_box(chart->canvas, x, top, width, bottom - top, parts[part].colour);
    if (part != PART_WORK)
        return 1U << part;
    double middle = chart_y(chart, sync_ns);
    canvas_box(chart->canvas, x, middle, width, bottom - middle, parts[PART_SYNC].colour);
    return 1U << PART_WORK | 1U << PART_SYNC;
}

static void draw_notes(struct canvas *canvas, const json_t *pauses, size_t drawn)
{
    int64_t count = member_integer(pauses, "count");
    if (count == 0) {
        chart_note(canvas, "No pause was seen (%s).", member_text(pauses, "evidence"));
        return;
    }
    chart_note(
        canvas, "%" G_GINT64_FORMAT " pause%s, %s in all: median %s, p99 %s, longest %s (%s).",
        count, words_plural(count), words_duration(member_integer(pauses, "total_ns")).text,
        words_duration(member_integer(pauses, "p50_ns")).text,
        words_duration(member_integer(pauses, "p99_ns")).text,
        words_duration(member_integer(pauses, "max_ns")).text, member_text(pauses, "evidence"));
    if (drawn < (size_t)count)
        chart_note(canvas, "Of pauses that lie close together, the longest is drawn.");
}

static void pauses_draw(struct canvas *canvas, const struct sheet *sheet)
{
    const json_t *pauses = json_object_get(sheet->document, "pauses");
    const json_t *timeline = json_object_get(sheet->document, "timeline");
    int64_t longest_ns = member_integer(pauses, "max_ns");
    sheet_title(canvas, sheet, "Pauses");
    struct chart chart = chart_begin(
        canvas, sheet_time_axis(sheet, timeline),
        axis_from_zero(longest_ns > 0 ? longest_ns : NS_PER_MS, AXIS_DURATION, "Length of pause"),
        CHART_LEFT, 230);

    size_t i;
    const json_t *value;
    const json_t *unwatched = json_object_get(timeline, "unwatched");
    json_array_foreach (unwatched, i, value)
        chart_band(&chart, sheet_instant(sheet, member_integer(value, "start_ns")),
                   sheet_instant(sheet, member_integer(value, "end_ns")), "not watched");
    unsigned drawn = 0;
    json_array_foreach (json_object_get(timeline, "pauses"), i, value)
        drawn |= draw_pause(&chart, sheet, value);

    struct legend legend = {canvas};
    for (enum part part = 0; part < PART_COUNT; part++)
        if (drawn & 1U << part)
            legend_add(&legend, (struct pen){parts[part].colour, DASH_NO_LINE}, parts[part].label);
    legend_end(&legend);
    draw_notes(canvas, pauses, json_array_size(json_object_get(timeline, "pauses")));
    if (json_array_size(unwatched) > 0)
        chart_note(canvas, "Shaded: a pause would not have been seen.");
}

const struct plot pauses_plot = {"pauses", "recording,pauses", pauses_lack, .draw = pauses_draw};
