// Latency over time with its spikes and their causes, and then the path of the longest.
#include "analyzers/words.h"
#include "tools/render/plot/plots.h"

#include <math.h>

#define NAMED_SPIKES 5
#define LABEL_WIDTH 130.0
#define LEAST_LABEL_WIDTH 60
#define ROW_HEIGHT 24.0
#define SPIKE_COLOUR 0xc4001a

// The report has the same colours in style.css.
static const struct state {
    const char *name, *label;
    uint32_t colour, ink;
} states[] = {
    {"running", "running", 0xa9b7c1, COLOUR_INK},
    {"runnable", "waiting for a CPU", 0xf0c419, COLOUR_INK},
    {"asleep", "asleep", 0x4a5bc4, 0xffffff},
    {"frozen", "frozen", 0x17becf, COLOUR_INK},
    {NULL, "unknown", 0xe6def5, COLOUR_INK},
};

enum { POINT_START, POINT_END, POINT_P50 = 3, POINT_P99, POINT_MAX };
enum { PIECE_ROW, PIECE_OFFSET, PIECE_LENGTH, STEP_STATE, STEP_PART };
enum { WAIT_FOR = STEP_STATE, WAIT_WOKEN, WAIT_WHERE };

static double number_at(const json_t *list, size_t index)
{
    const json_t *value = json_array_get(list, index);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static int64_t length_of(const json_t *spike)
{
    return member_integer(spike, "end_ns") - member_integer(spike, "start_ns");
}

static const char *spikes_lack(const json_t *document)
{
    if (json_array_size(json_object_get(document, "spikes")) > 0 ||
        json_array_size(json_object_get(document, "latency")) > 0)
        return NULL;
    return "it has neither requests nor spikes in this range; record a server as root to have its "
           "requests timed, or try --kind timeline";
}

// Between powers of ten.
static struct axis latency_axis(const json_t *points, const json_t *spikes)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < json_array_size(points); i++)
        for (size_t column = POINT_P50; column <= POINT_MAX; column++) {
            least = fmin(least, number_at(json_array_get(points, i), column));
            most = fmax(most, number_at(json_array_get(points, i), column));
        }
    for (size_t i = 0; i < json_array_size(spikes); i++) {
        least = fmin(least, (double)length_of(json_array_get(spikes, i)) / 2);
        most = fmax(most, (double)length_of(json_array_get(spikes, i)));
    }
    double high = pow(10, ceil(log10(fmax(1.5 * most, NS_PER_MS))));
    double low = pow(10, floor(log10(CLAMP(least, NS_PER_US, high / 10))));
    return (struct axis){low, high, AXIS_DURATION, true, "Latency"};
}

static void draw_quantile(const struct chart *chart, const struct sheet *sheet, size_t column,
                          struct pen pen)
{
    g_autoptr(GArray) line = g_array_new(false, false, sizeof(struct xy));
    int64_t last_ns = NONE;
    size_t i;
    const json_t *point;
    json_array_foreach (json_object_get(sheet->document, "latency"), i, point) {
        int64_t start_ns = json_integer_value(json_array_get(point, POINT_START));
        int64_t end_ns = json_integer_value(json_array_get(point, POINT_END));
        double ns = number_at(point, column);
        const struct xy level[] = {
            {NAN, NAN}, {sheet_instant(sheet, start_ns), ns}, {sheet_instant(sheet, end_ns), ns}};
        bool goes_on = start_ns == last_ns;
        g_array_append_vals(line, level + goes_on, 3 - goes_on);
        last_ns = end_ns;
    }
    chart_line(chart, pen, line);
}

static void draw_spike(const struct chart *chart, const struct sheet *sheet, const json_t *spike,
                       size_t rank)
{
    double from = chart_x(chart, sheet_instant(sheet, member_integer(spike, "start_ns")));
    double to = chart_x(chart, sheet_instant(sheet, member_integer(spike, "end_ns")));
    double y = chart_y(chart, (double)length_of(spike)), width = MAX(to - from, 4);
    canvas_box(chart->canvas, (from + to - width) / 2, y - 2, width, 4, SPIKE_COLOUR);
    g_autofree char *number = g_strdup_printf("%zu", rank + 1);
    if (rank < NAMED_SPIKES)
        canvas_text(chart->canvas, (from + to) / 2, y - 10,
                    (struct lettering){10, SPIKE_COLOUR, ANCHOR_MIDDLE, .bold = true}, number);
}

static void draw_latency(struct canvas *canvas, const struct sheet *sheet)
{
    static const struct {
        struct pen pen;
        const char *label;
    } lines[] = {{{0x009e73, DASH_SOLID}, "median"},
                 {{0x0072b2, DASH_LONG}, "99th percentile"},
                 {{0x808080, DASH_DOTS}, "longest"}};
    const json_t *points = json_object_get(sheet->document, "latency");
    const json_t *spikes = json_object_get(sheet->document, "spikes");
    struct chart chart =
        chart_begin(canvas, sheet_time_axis(sheet, json_object_get(sheet->document, "recording")),
                    latency_axis(points, spikes), CHART_LEFT, 170);
    struct legend legend = {canvas};
    for (size_t i = 0; json_array_size(points) && i < G_N_ELEMENTS(lines); i++) {
        draw_quantile(&chart, sheet, POINT_P50 + i, lines[i].pen);
        legend_add(&legend, lines[i].pen, lines[i].label);
    }
    for (size_t i = json_array_size(spikes); i-- > 0;)
        draw_spike(&chart, sheet, json_array_get(spikes, i), i);
    if (json_array_size(spikes))
        legend_add(&legend, (struct pen){SPIKE_COLOUR, DASH_NO_LINE}, "a spike, at its length");
    legend_end(&legend);
    if (json_array_size(points) == 0)
        chart_note(canvas, "No request was timed.");
}

static void name_spikes(struct canvas *canvas, const struct sheet *sheet, const json_t *spikes)
{
    struct words_clock clock = member_clock(json_object_get(sheet->document, "recording"));
    for (size_t i = 0; i < MIN(json_array_size(spikes), NAMED_SPIKES); i++) {
        const json_t *spike = json_array_get(spikes, i);
        int64_t requests = member_integer(spike, "requests");
        g_autofree char *waited = requests > 0 ? g_strdup_printf(", %" G_GINT64_FORMAT " request%s",
                                                                 requests, words_plural(requests))
                                               : NULL;
        chart_note(canvas, "%zu. %s at %s%s%s: %s", i + 1, words_duration(length_of(spike)).text,
                   words_instant(clock, member_integer(spike, "start_ns")).text,
                   json_is_true(json_object_get(spike, "goes_on")) ? " (not ended)" : "",
                   waited ?: "", member_text(spike, "cause"));
    }
    int64_t count = member_integer(sheet->document, "spike_count");
    if (count == 0)
        chart_note(canvas, "No spike was found.");
    else if (count > NAMED_SPIKES)
        chart_note(canvas, "There were %" G_GINT64_FORMAT " spikes in all; %zu are drawn.", count,
                   json_array_size(spikes));
}

struct path_drawing {
    struct chart chart;
    const json_t *spike;
    double start; // the spike's, on the axis
};

// Where a step or a wait is on the page.
struct place {
    double from, to, y;
};

static double row_y(const struct path_drawing *drawing, double row)
{
    return drawing->chart.top + (row + 0.5) * ROW_HEIGHT;
}

static struct place place_of(const struct path_drawing *drawing, const json_t *piece)
{
    double start = drawing->start + number_at(piece, PIECE_OFFSET);
    return (struct place){chart_x(&drawing->chart, start),
                          chart_x(&drawing->chart, start + number_at(piece, PIECE_LENGTH)),
                          row_y(drawing, number_at(piece, PIECE_ROW))};
}

// Returns the bit of its state.
static unsigned draw_step(const struct path_drawing *drawing, const json_t *step)
{
    const struct state *state = states;
    while (state->name &&
           g_strcmp0(state->name, json_string_value(json_array_get(step, STEP_STATE))))
        state++;
    struct place at = place_of(drawing, step);
    canvas_box(drawing->chart.canvas, at.from, at.y - 8, MAX(at.to - at.from, 0.5), 16,
               state->colour);
    const json_t *index = json_array_get(step, STEP_PART);
    const json_t *part =
        json_is_integer(index)
            ? json_array_get(json_object_get(drawing->spike, "parts"), json_integer_value(index))
            : NULL;
    const char *on = member_text(part, "on"), *where = member_text(part, "where");
    g_autofree char *label = g_strconcat(on ?: "", on && where ? ": " : "", where, NULL);
    if (at.to - at.from > LEAST_LABEL_WIDTH)
        canvas_text(drawing->chart.canvas, at.from + 4, at.y,
                    (struct lettering){9, state->ink, .max_width = at.to - at.from - 8}, label);
    return 1U << (state - states);
}

static void draw_wait(const struct path_drawing *drawing, const json_t *wait)
{
    struct canvas *canvas = drawing->chart.canvas;
    struct place at = place_of(drawing, wait);
    canvas_box(canvas, at.from, at.y + 3, at.to - at.from, 1.5, COLOUR_FAINT);
    const char *where = json_string_value(json_array_get(wait, WAIT_WHERE));
    if (where && at.to - at.from > LEAST_LABEL_WIDTH)
        canvas_text(canvas, at.from + 4, at.y - 3,
                    (struct lettering){9, COLOUR_FAINT, .max_width = at.to - at.from - 12}, where);
    double waker_y = row_y(drawing, number_at(wait, WAIT_FOR)), back = waker_y > at.y ? 6 : -6;
    if (number_at(wait, WAIT_WOKEN) == 0 || waker_y == at.y)
        return;
    canvas_rule(canvas, at.to, waker_y, at.to, at.y, COLOUR_INK);
    cairo_move_to(canvas->cairo, at.to, at.y);
    cairo_line_to(canvas->cairo, at.to - 3, at.y + back);
    cairo_line_to(canvas->cairo, at.to + 3, at.y + back);
    canvas_colour(canvas, COLOUR_INK);
    cairo_fill(canvas->cairo);
}

static void draw_rows(const struct path_drawing *drawing, const json_t *rows)
{
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row) {
        g_autoptr(GString) label = g_string_new(member_text(row, "name") ?: "thread");
        if (member_integer(row, "tid") != NONE)
            g_string_append_printf(label, " %" G_GINT64_FORMAT, member_integer(row, "tid"));
        canvas_text(drawing->chart.canvas, LABEL_WIDTH - 6, row_y(drawing, (double)i),
                    (struct lettering){9.5, COLOUR_INK, ANCHOR_END,
                                       .max_width = LABEL_WIDTH - CANVAS_MARGIN - 6},
                    label->str);
    }
}

static void draw_path(struct canvas *canvas, const struct sheet *sheet, const json_t *spike)
{
    const json_t *rows = json_object_get(spike, "rows"), *waits = json_object_get(spike, "waits");
    canvas->y += 8;
    chart_title(canvas, "The path of spike 1", "What held the work up at each instant");
    struct axis time = sheet_time_axis(sheet, spike);
    struct path_drawing drawing = {.spike = spike, .start = time.low};
    double margin = (time.high - time.low) / 50;
    time.low -= margin;
    time.high += margin;
    drawing.chart = chart_begin(canvas, time, (struct axis){0, 1, AXIS_NONE}, LABEL_WIDTH,
                                (double)json_array_size(rows) * ROW_HEIGHT);
    draw_rows(&drawing, rows);
    unsigned drawn = 0;
    size_t i;
    const json_t *piece;
    json_array_foreach (json_object_get(spike, "steps"), i, piece)
        drawn |= draw_step(&drawing, piece);
    json_array_foreach (waits, i, piece)
        draw_wait(&drawing, piece);

    struct legend legend = {canvas};
    for (i = 0; i < G_N_ELEMENTS(states); i++)
        if (drawn & 1U << i)
            legend_add(&legend, (struct pen){states[i].colour, DASH_NO_LINE}, states[i].label);
    if (json_array_size(waits))
        legend_add(&legend, (struct pen){COLOUR_FAINT, DASH_SOLID},
                   "waiting for another thread; an arrow is its wake-up");
    legend_end(&legend);
    if (json_is_true(json_object_get(spike, "rounded")))
        chart_note(canvas,
                   "Its steps are too many to draw, so each slice shows the one in its middle.");
}

static void spikes_draw(struct canvas *canvas, const struct sheet *sheet)
{
    const json_t *spikes = json_object_get(sheet->document, "spikes");
    sheet_title(canvas, sheet, "Latency and its spikes");
    draw_latency(canvas, sheet);
    name_spikes(canvas, sheet, spikes);
    if (json_array_size(spikes) > 0)
        draw_path(canvas, sheet, json_array_get(spikes, 0));
}

const struct plot spikes_plot = {"spikes", "recording", spikes_lack, .draw = spikes_draw};
