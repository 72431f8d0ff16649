// Minimum mutator utilization against the size of the window.
#include "analyzers/mmu/curves.h"
#include "tools/render/plot/plots.h"

#include <math.h>

static const json_t *curves_of(const json_t *document)
{
    return json_object_get(json_object_get(document, "mmu"), "curves");
}

static const char *mmu_lack(const json_t *document)
{
    size_t i;
    const json_t *curve;
    json_array_foreach (curves_of(document), i, curve)
        if (json_array_size(json_object_get(curve, "points")) > 0)
            return NULL;
    return "it has no utilization curve, for want of a source of pauses or of context switches; "
           "record as root, with --pause SYMBOL if the runtime is not recognised";
}

static GArray *points_of(const json_t *curve)
{
    GArray *points = g_array_new(false, false, sizeof(struct xy));
    size_t i;
    const json_t *value;
    json_array_foreach (json_object_get(curve, "points"), i, value) {
        struct xy point = {member_integer(value, "window_ns"), member_real(value, "mmu")};
        g_array_append_val(points, point);
    }
    return points;
}

// The axis begins at least three times below where the first curve leaves 0, on a power of ten.
static struct axis window_axis(const struct sheet *sheets, size_t count)
{
    double shortest = INFINITY, first_rise = INFINITY, longest = 0;
    for (size_t sheet = 0; sheet < count; sheet++) {
        size_t i;
        const json_t *curve;
        json_array_foreach (curves_of(sheets[sheet].document), i, curve) {
            g_autoptr(GArray) points = points_of(curve);
            for (size_t at = 0; at < points->len; at++) {
                struct xy point = g_array_index(points, struct xy, at);
                shortest = fmin(shortest, point.x);
                longest = fmax(longest, point.x);
                // A curve that never leaves 100% has nothing to show at short windows.
                if (point.y > 0 && point.y < 1)
                    first_rise = fmin(first_rise, point.x);
            }
        }
    }
    double low = fmin(fmax(shortest, fmin(first_rise / 3, longest / 1000)), longest / 10);
    return (struct axis){pow(10, floor(log10(fmax(low, 1)) + 1e-9)), fmax(longest, 10),
                         AXIS_DURATION, true, "Window size"};
}

// A curve has the same dashes in every plot. Colour and marker tell the recordings apart, or the
// curves if there is one recording.
static struct pen curve_pen(const json_t *curve, size_t sheet, size_t sheet_count)
{
    struct pen own = chart_pen(names_find(curve_names, member_text(curve, "name")));
    if (sheet_count == 1)
        return own;
    struct pen pen = chart_pen(sheet);
    pen.dash = own.dash;
    return pen;
}

static void draw_curves(const struct chart *chart, const struct sheet *sheets, size_t sheet,
                        size_t count)
{
    struct legend legend = {chart->canvas};
    size_t i;
    const json_t *curve;
    json_array_foreach (curves_of(sheets[sheet].document), i, curve) {
        g_autoptr(GArray) points = points_of(curve);
        size_t hidden = 0;
        while (hidden < points->len && g_array_index(points, struct xy, hidden).x < chart->x.low)
            hidden++;
        g_array_remove_range(points, 0, hidden);
        if (points->len == 0)
            continue;
        struct pen pen = curve_pen(curve, sheet, count);
        chart_line(chart, pen, points);
        g_autofree char *label = g_strdup_printf(
            "%s%s%s (%s)", count > 1 ? sheets[sheet].label : "", count > 1 ? ": " : "",
            member_text(curve, "name"), member_text(curve, "evidence"));
        legend_add(&legend, pen, label);
    }
    legend_end(&legend);
}

static void mmu_overlay(struct canvas *canvas, const struct sheet *sheets, size_t count)
{
    const char *title = "Minimum mutator utilization";
    if (count == 1)
        sheet_title(canvas, sheets, title);
    else
        chart_title(canvas, title, NULL);
    struct axis share = {0, 1, AXIS_PERCENT, false, "Time left to the program in its worst window"};
    struct chart chart = chart_begin(canvas, window_axis(sheets, count), share, CHART_LEFT, 270);
    for (size_t sheet = 0; sheet < count; sheet++)
        draw_curves(&chart, sheets, sheet, count);
}

const struct plot mmu_plot = {"mmu", "recording,mmu", mmu_lack, .overlay = mmu_overlay};
