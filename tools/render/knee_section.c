// The sections `knee` and `load`. The second has the points, whether or not there is a knee.
#include "analyzers/knee/knee.h"
#include "tools/render/series_values.h"
#include "tools/sections.h"

static const char *load_name(const struct load_curve *curve)
{
    return curve->by_connections ? "connections" : "load";
}

static json_t *build_knee(struct analysis *analysis)
{
    const struct knee *knee = knee_of(analysis);
    if (!knee)
        return json_null();
    return json_pack(
        "{so so ss so so so so so so so so}", "load_low", value_real(knee->load_low), "load_high",
        value_real(knee->load_high), "load", load_name(load_curve_of(analysis)), "cpu_low",
        value_real(knee->cpu_low), "cpu_high", value_real(knee->cpu_high), "cpu_at_zero",
        value_real(knee->fit.intercept), "cpu_per_load", value_real(knee->fit.slope), "extra_ns",
        value_integer(knee->extra_ns), "queued_ns", value_integer(knee->queued_ns), "spin_share",
        value_real(knee->spin_share), "grew", value_growth(analysis, knee->growth));
}

static void print_knee(struct text *text, const json_t *knee)
{
    text_heading(text, "Knee: between %.10g and %.10g (%s)", member_real(knee, "load_low"),
                 member_real(knee, "load_high"), member_text(knee, "load"));
    const json_t *symbols = json_object_get(json_object_get(knee, "grew"), "symbols");
    for (size_t i = 0; i < text_rows(text, symbols); i++) {
        const json_t *site = json_array_get(symbols, i);
        if (member_integer(site, "ns") >= member_integer(knee, "extra_ns") / 100)
            text_row(text, STYLE_PLAIN, "  %9s extra in  %s",
                     words_duration(member_integer(site, "ns")).text, member_text(site, "symbol"));
    }
}

const struct section knee_section = {.name = "knee", .build = build_knee, .print = print_knee};

static json_t *build_load(struct analysis *analysis)
{
    const struct load_curve *curve = load_curve_of(analysis);
    if (!curve)
        return json_null();
    json_t *points = json_array();
    for (guint i = 0; i < curve->points->len; i++) {
        struct load_point point = g_array_index(curve->points, struct load_point, i);
        json_array_append_new(points, json_pack("{so so}", "load", value_real(point.load), "cpu",
                                                value_real(point.cpu)));
    }
    return json_pack("{ss so}", "name", load_name(curve), "points", points);
}

static void print_load(struct text *text, const json_t *load)
{
    text_heading(text, "%12s  CPU, in percent of one core", member_text(load, "name"));
    size_t i;
    const json_t *point;
    json_array_foreach (json_object_get(load, "points"), i, point)
        text_row(text, STYLE_PLAIN, "%12.10g  %6.1f", member_real(point, "load"),
                 member_real(point, "cpu"));
}

const struct section load_section = {
    .name = "load", .build = build_load, .print = print_load, .on_request = true};
