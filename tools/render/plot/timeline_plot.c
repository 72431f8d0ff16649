// A row for each thread, coloured by what it was doing.
#include "analyzers/words.h"
#include "tools/render/captions.h"
#include "tools/render/plot/plots.h"

#define LABEL_WIDTH 130.0
// So that a stall of any length can be seen.
#define LEAST_WIDTH 0.25
#define NAMED_SPIKES 3

// The report has the same colours in style.css.
#define SYNC_COLOUR 0xf2a66b
#define LATE_COLOUR COLOUR_INK
#define SPIKE_COLOUR 0xc4001a
static const uint32_t colours[KIND_COUNT] = {
    [KIND_STW] = 0xd55e00,      [KIND_FROZEN] = 0x17becf,   [KIND_THROTTLE] = 0xb0245c,
    [KIND_RUNQUEUE] = 0xf0c419, [KIND_FAULT] = 0x7b52c9,    [KIND_ASSIST] = 0x0072b2,
    [KIND_SWEEP] = 0x56b4e9,    [KIND_LOCAL_GC] = 0x009e73, [KIND_BACKGROUND] = 0x999933,
    [KIND_SPIN] = 0xcc79a7,     [KIND_LOCK] = 0x8c564b,     [KIND_BLOCKED] = 0x4a5bc4,
    [KIND_WORKING] = 0xa9b7c1,  [KIND_IDLE] = 0xebeef0,
};

struct rows_drawing {
    struct chart chart;
    const struct sheet *sheet;
    double row_height;
    size_t row;
    uint32_t kinds;    // the KIND_BITs that were drawn
    bool mixed;        // some piece had more than one kind
    bool synced, late; // those colours were used
};

static const char *timeline_lack(const json_t *document)
{
    const json_t *timeline = json_object_get(document, "timeline");
    if (json_array_size(json_object_get(timeline, "threads")) > 0 ||
        json_array_size(json_object_get(timeline, "pauses")) > 0)
        return NULL;
    return "it has neither threads nor pauses with times in this range; choose another with --from "
           "and --to, or make one with 'stallscope record'";
}

static void draw_label(const struct rows_drawing *drawing, const char *label)
{
    struct lettering lettering = {MIN(9.5, drawing->row_height - 2), COLOUR_INK, ANCHOR_END,
                                  .max_width = LABEL_WIDTH - CANVAS_MARGIN - 6};
    canvas_text(drawing->chart.canvas, LABEL_WIDTH - 6,
                drawing->chart.top + (drawing->row + 0.5) * drawing->row_height, lettering, label);
}

// Fills the part of the row from `below` to `below + share` of its height.
static void draw_box(const struct rows_drawing *drawing, struct span span, uint32_t colour,
                     double below, double share)
{
    const struct chart *chart = &drawing->chart;
    double x = chart_x(chart, sheet_instant(drawing->sheet, span.start_ns));
    double width = chart_x(chart, sheet_instant(drawing->sheet, span.end_ns)) - x;
    double bottom = chart->top + (drawing->row + 1) * drawing->row_height - 1.5;
    double height = drawing->row_height - 3;
    canvas_box(chart->canvas, x, bottom - (below + share) * height, MAX(width, LEAST_WIDTH),
               share * height, colour);
}

static void draw_pieces(struct rows_drawing *drawing, const json_t *pieces, int64_t start_ns,
                        bool stalls)
{
    size_t i;
    const json_t *piece;
    json_array_foreach (pieces, i, piece) {
        struct span span = {start_ns + json_integer_value(json_array_get(piece, 0))};
        span.end_ns = span.start_ns + json_integer_value(json_array_get(piece, 1));
        double below = 0;
        for (size_t at = 2; at < json_array_size(piece); at += 2) {
            enum kind kind = json_integer_value(json_array_get(piece, at));
            double share = json_integer_value(json_array_get(piece, at + 1)) / 1000.0;
            if (stalls == (kind < KIND_WORKING))
                draw_box(drawing, span, colours[kind], below, share);
            drawing->kinds |= KIND_BIT(kind);
            below += share;
        }
        drawing->mixed |= json_array_size(piece) > 4;
    }
}

static struct span sync_of(const json_t *pause)
{
    int64_t start_ns = member_integer(pause, "sync_start_ns");
    return start_ns == NONE ? (struct span){0}
                            : (struct span){start_ns, start_ns + member_integer(pause, "sync_ns")};
}

static void draw_lateness(struct rows_drawing *drawing, const json_t *pauses, int64_t tid)
{
    size_t i;
    const json_t *pause;
    json_array_foreach (pauses, i, pause)
        if (tid != NONE && member_integer(pause, "late_tid") == tid) {
            draw_box(drawing, sync_of(pause), LATE_COLOUR, 0.3, 0.4);
            drawing->late = true;
        }
}

static void draw_thread(struct rows_drawing *drawing, const json_t *timeline, const json_t *thread)
{
    int64_t start_ns = member_integer(timeline, "start_ns");
    const char *name = member_text(thread, "name");
    g_autoptr(GString) label = g_string_new(name ? name : "thread");
    if (member_integer(thread, "tid") != NONE)
        g_string_append_printf(label, " %" G_GINT64_FORMAT, member_integer(thread, "tid"));
    draw_label(drawing, label->str);
    // Stalls go last, so that their neighbours do not paint over those that were widened.
    draw_pieces(drawing, json_object_get(thread, "pieces"), start_ns, false);
    draw_pieces(drawing, json_object_get(thread, "pieces"), start_ns, true);
    draw_lateness(drawing, json_object_get(timeline, "pauses"), member_integer(thread, "tid"));
    drawing->row++;
}

static void draw_pauses(struct rows_drawing *drawing, const json_t *pauses)
{
    draw_label(drawing, "pauses");
    size_t i;
    const json_t *pause;
    json_array_foreach (pauses, i, pause) {
        enum kind kind =
            g_str_equal(member_text(pause, "scope"), "thread") ? KIND_LOCAL_GC : KIND_STW;
        struct span span = {member_integer(pause, "start_ns"), member_integer(pause, "end_ns")};
        draw_box(drawing, span, colours[kind], 0, 1);
        drawing->kinds |= KIND_BIT(kind);
        if (span_length(sync_of(pause)) > 0) {
            draw_box(drawing, sync_of(pause), SYNC_COLOUR, 0, 1);
            drawing->synced = true;
        }
    }
    drawing->row++;
}

// Its ends may lie outside the chart.
static void draw_spikes(struct rows_drawing *drawing, const json_t *timeline)
{
    draw_label(drawing, "spikes");
    struct span shown = {member_integer(timeline, "start_ns"), member_integer(timeline, "end_ns")};
    size_t i;
    const json_t *spike;
    json_array_foreach (json_object_get(timeline, "spikes"), i, spike) {
        struct span span = {member_integer(spike, "start_ns"), member_integer(spike, "end_ns")};
        draw_box(drawing, span_clip(span, shown), SPIKE_COLOUR, 0.2, 0.6);
    }
    drawing->row++;
}

static void name_spikes(struct canvas *canvas, const struct sheet *sheet, const json_t *spikes)
{
    struct words_clock clock = member_clock(json_object_get(sheet->document, "recording"));
    for (size_t i = 0; i < MIN(json_array_size(spikes), NAMED_SPIKES); i++) {
        const json_t *spike = json_array_get(spikes, i);
        chart_note(canvas, "The spike at %s lasted %s",
                   words_instant(clock, member_integer(spike, "start_ns")).text,
                   member_text(spike, "text"));
    }
}

static void draw_mark(const struct chart *chart, const struct sheet *sheet)
{
    double from = chart_x(chart, sheet_instant(sheet, sheet->marked.span.start_ns));
    double to = chart_x(chart, sheet_instant(sheet, sheet->marked.span.end_ns));
    double top = chart->top - 4, bottom = chart->top + chart->height;
    canvas_rule(chart->canvas, from, top, from, bottom, COLOUR_INK);
    canvas_rule(chart->canvas, to, top, to, bottom, COLOUR_INK);
    canvas_rule(chart->canvas, from, top, to, top, COLOUR_INK);
    g_autofree char *label = g_strdup_printf("the worst %s, with %s left to the program",
                                             words_duration(span_length(sheet->marked.span)).text,
                                             words_percent(sheet->marked.utilization).text);
    canvas_text(chart->canvas, MIN((from + to) / 2, chart->left + chart->width - 90), top - 7,
                (struct lettering){9.5, COLOUR_INK, ANCHOR_MIDDLE}, label);
}

static void timeline_draw(struct canvas *canvas, const struct sheet *sheet)
{
    const json_t *timeline = json_object_get(sheet->document, "timeline");
    const json_t *threads = json_object_get(timeline, "threads"), *thread;
    const json_t *pauses = json_object_get(timeline, "pauses");
    const json_t *spikes = json_object_get(timeline, "spikes");
    size_t i, rows = json_array_size(threads) + (json_array_size(pauses) > 0) +
                     (json_array_size(spikes) > 0);
    struct rows_drawing drawing = {.sheet = sheet, .row_height = CLAMP(300.0 / rows, 11, 30)};
    sheet_title(canvas, sheet, "What each thread was doing");
    canvas->y += 10;
    drawing.chart =
        chart_begin(canvas, sheet_time_axis(sheet, timeline), (struct axis){0, 1, AXIS_NONE},
                    LABEL_WIDTH, rows * drawing.row_height);
    if (json_array_size(spikes) > 0)
        draw_spikes(&drawing, timeline);
    if (json_array_size(pauses) > 0)
        draw_pauses(&drawing, pauses);
    json_array_foreach (threads, i, thread)
        draw_thread(&drawing, timeline, thread);
    if (span_length(sheet->marked.span) > 0)
        draw_mark(&drawing.chart, sheet);

    struct legend legend = {canvas};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (drawing.kinds & KIND_BIT(kind))
            legend_add(&legend, (struct pen){colours[kind], DASH_NO_LINE}, caption_kinds[kind]);
    if (drawing.synced)
        legend_add(&legend, (struct pen){SYNC_COLOUR, DASH_NO_LINE}, "a pause's sync phase");
    if (drawing.late)
        legend_add(&legend, (struct pen){LATE_COLOUR, DASH_NO_LINE}, "late to stop");
    legend_end(&legend);
    name_spikes(canvas, sheet, spikes);
    chart_note(canvas, "Where a thread's row is blank, nothing is known.%s",
               drawing.mixed ? " Changes too quick to draw are stacked by their shares." : "");
    int64_t hidden = member_integer(timeline, "thread_count") - json_array_size(threads);
    if (hidden > 0)
        chart_note(canvas, "Left out: %" G_GINT64_FORMAT " thread%s that stalled and ran less.",
                   hidden, words_plural(hidden));
}

const struct plot timeline_plot = {"timeline", "recording", timeline_lack, .draw = timeline_draw};
