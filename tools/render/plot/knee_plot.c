// CPU against load, with the line that it followed below the knee.
#include "tools/render/plot/plots.h"

static const char *knee_lack(const json_t *document)
{
    const json_t *points = json_object_get(json_object_get(document, "load"), "points");
    return json_array_size(points) >= 2
               ? NULL
               : "its load never varies; record a server while its connections rise, or import a "
                 "table of load --into the recording";
}

static void draw_knee(const struct chart *chart, const json_t *knee, struct legend *legend)
{
    double at_zero = member_real(knee, "cpu_at_zero"), slope = member_real(knee, "cpu_per_load");
    // The line ends where it leaves the chart.
    double start = at_zero < 0 && slope > 0 ? -at_zero / slope : 0;
    double end = slope > 0 ? MIN(chart->x.high, (chart->y.high - at_zero) / slope) : chart->x.high;
    g_autoptr(GArray) line = g_array_new(false, false, sizeof(struct xy));
    g_array_append_vals(
        line, (struct xy[]){{start, at_zero + slope * start}, {end, at_zero + slope * end}}, 2);
    struct pen pen = {COLOUR_FAINT, DASH_LONG};
    chart_band(chart, member_real(knee, "load_low"), member_real(knee, "load_high"), "knee");
    chart_line(chart, pen, line);
    legend_add(legend, pen, "the cost below the knee, carried on");
}

static void draw_notes(struct canvas *canvas, const json_t *knee)
{
    if (!json_is_object(knee)) {
        chart_note(canvas, "No knee was found.");
        return;
    }
    chart_note(
        canvas,
        "The knee is between %.10g and %.10g. Below it a unit of load costs %.3g%% of a core.",
        member_real(knee, "load_low"), member_real(knee, "load_high"),
        member_real(knee, "cpu_per_load"));
    const json_t *first =
        json_array_get(json_object_get(json_object_get(knee, "grew"), "symbols"), 0);
    if (first)
        chart_note(canvas, "The largest part of the extra CPU went to %s.",
                   member_text(first, "symbol"));
}

static void knee_draw(struct canvas *canvas, const struct sheet *sheet)
{
    const json_t *load = json_object_get(sheet->document, "load"),
                 *knee = json_object_get(sheet->document, "knee");
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct xy));
    struct xy most = {0, 1};
    size_t i;
    const json_t *value;
    json_array_foreach (json_object_get(load, "points"), i, value) {
        struct xy point = {member_real(value, "load"), member_real(value, "cpu")};
        most = (struct xy){MAX(most.x, point.x), MAX(most.y, point.y)};
        g_array_append_val(points, point);
    }
    sheet_title(canvas, sheet, "CPU against load");
    const char *title =
        g_str_equal(member_text(load, "name"), "load") ? "Load" : "Established connections";
    struct chart chart =
        chart_begin(canvas, axis_from_zero(most.x > 0 ? most.x : 1, AXIS_NUMBER, title),
                    axis_from_zero(most.y, AXIS_NUMBER, "CPU, % of one core"), CHART_LEFT, 260);
    struct legend legend = {canvas};
    struct pen pen = {chart_pen(0).colour, DASH_NO_LINE, MARKER_CIRCLE};
    legend_add(&legend, pen, "measured");
    if (json_is_object(knee))
        draw_knee(&chart, knee, &legend);
    chart_line(&chart, pen, points);
    legend_end(&legend);
    draw_notes(canvas, knee);
}

const struct plot knee_plot = {"knee", "recording,knee,load", knee_lack, .draw = knee_draw};
