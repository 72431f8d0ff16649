// Latency, traffic and CPU over time, one panel above another, with the slow episodes shaded.
#include "analyzers/series/measures.h"
#include "tools/render/plot/plots.h"

#include <math.h>

#define PANEL_HEIGHT 84

// Each draws the section's series of one unit.
static const struct panel {
    enum measure_unit unit;
    enum axis_unit axis;
    const char *title;
} panels[] = {
    {UNIT_NS, AXIS_DURATION, "Latency"},     {UNIT_BYTES_PER_S, AXIS_NUMBER, "Bytes/s"},
    {UNIT_PER_S, AXIS_NUMBER, "Per second"}, {UNIT_SHARE, AXIS_PERCENT, "Share of time"},
    {UNIT_CPUS, AXIS_NUMBER, "CPUs"},
};

static const json_t *series_of(const json_t *document)
{
    return json_object_get(json_object_get(document, "memory"), "series");
}

// The series (const json_t *) of a panel.
static GPtrArray *lines_of(const json_t *document, const struct panel *panel)
{
    GPtrArray *lines = g_ptr_array_new();
    size_t i;
    json_t *series;
    json_array_foreach (series_of(document), i, series)
        if (g_str_equal(member_text(series, "unit"), measure_unit_names[panel->unit]))
            g_ptr_array_add(lines, series);
    return lines;
}

// The last panel that has something to draw, or NULL.
static const struct panel *last_panel(const json_t *document)
{
    for (size_t i = G_N_ELEMENTS(panels); i-- > 0;) {
        g_autoptr(GPtrArray) lines = lines_of(document, &panels[i]);
        if (lines->len > 0)
            return &panels[i];
    }
    return NULL;
}

static const char *memory_lack(const json_t *document)
{
    return last_panel(document) ? NULL
                                : "it has no readings of memory or CPU; make it with 'stallscope "
                                  "record', for a second or more";
}

static GArray *points_of(const struct sheet *sheet, const json_t *series, double *most)
{
    GArray *points = g_array_new(false, false, sizeof(struct xy));
    size_t i;
    const json_t *pair;
    json_array_foreach (json_object_get(series, "points"), i, pair) {
        const json_t *value = json_array_get(pair, 1);
        struct xy point = {sheet_instant(sheet, json_integer_value(json_array_get(pair, 0))),
                           json_is_number(value) ? json_number_value(value) : NAN};
        *most = fmax(*most, point.y);
        g_array_append_val(points, point);
    }
    return points;
}

static void shade_episodes(const struct chart *chart, const struct sheet *sheet, bool labelled)
{
    size_t i;
    const json_t *episode;
    json_array_foreach (json_object_get(json_object_get(sheet->document, "memory"), "episodes"), i,
                        episode)
        chart_band(chart, sheet_instant(sheet, member_integer(episode, "start_ns")),
                   sheet_instant(sheet, member_integer(episode, "end_ns")),
                   labelled ? member_text(episode, "verdict") : "");
}

static void draw_panel(struct canvas *canvas, const struct sheet *sheet, const struct panel *panel,
                       const GPtrArray *lines)
{
    double most = 0;
    g_autoptr(GPtrArray) points = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < lines->len; i++)
        g_ptr_array_add(points, points_of(sheet, lines->pdata[i], &most));
    struct axis time = sheet_time_axis(sheet, json_object_get(sheet->document, "recording"));
    time.title = panel == last_panel(sheet->document) ? time.title : NULL;
    most = panel->unit == UNIT_SHARE ? MIN(most, 1) : most;
    struct chart chart =
        chart_begin(canvas, time, axis_from_zero(most > 0 ? most : 1, panel->axis, panel->title),
                    CHART_LEFT, PANEL_HEIGHT);
    shade_episodes(&chart, sheet, panel->unit == UNIT_NS);

    struct legend legend = {canvas};
    for (guint i = 0; i < lines->len; i++) {
        struct pen pen = {chart_pen(i).colour, chart_pen(i).dash};
        chart_line(&chart, pen, points->pdata[i]);
        legend_add(&legend, pen, member_text(lines->pdata[i], "name"));
    }
    legend_end(&legend);
}

static void memory_draw(struct canvas *canvas, const struct sheet *sheet)
{
    const json_t *memory = json_object_get(sheet->document, "memory");
    g_autofree char *title = g_strconcat("Memory: ", member_text(memory, "verdict"), NULL);
    sheet_title(canvas, sheet, title);
    for (size_t i = 0; i < G_N_ELEMENTS(panels); i++) {
        g_autoptr(GPtrArray) lines = lines_of(sheet->document, &panels[i]);
        if (lines->len > 0)
            draw_panel(canvas, sheet, &panels[i], lines);
    }
    if (json_array_size(json_object_get(memory, "episodes")) > 0)
        chart_note(canvas, "Shaded: episodes of slow memory.");
    if (isnan(member_real(memory, "bytes_per_s")))
        chart_note(canvas, "The recording has no counter of memory traffic.");
}

const struct plot memory_plot = {"memory", "recording,memory", memory_lack, .draw = memory_draw};
