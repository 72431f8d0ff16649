#include "tools/render/plot/chart.h"

#include <math.h>

#define RIGHT_EDGE (CANVAS_WIDTH - CANVAS_MARGIN - 14)
#define TEXT_WIDTH (CANVAS_WIDTH - 2 * CANVAS_MARGIN)
#define NOTE_LINES 3
#define ROW_HEIGHT 15.0
#define MARKER_SPACING 64.0

static const struct lettering tick_lettering = {.size = 9.5, .colour = COLOUR_FAINT};

// The least of 1, 2 and 5 times a power of ten that is at least `step`.
static double round_step(double step)
{
    double power = pow(10, floor(log10(step)));
    double digit = step / power - 1e-9;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

// As round_step, but of minutes, hours or days once it is long.
static double clock_step(double step_ns)
{
    static const int seconds[] = {15,   30,   60,   120,   300,   600,  900,
                                  1800, 3600, 7200, 10800, 21600, 43200};
    if (step_ns <= 10e9)
        return MAX(round_step(step_ns), NS_PER_US);
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
        if (step_ns <= seconds[i] * 1e9)
            return seconds[i] * 1e9;
    return 86400e9 * MAX(1, round_step(step_ns / 86400e9));
}

struct axis axis_from_zero(double most, enum axis_unit unit, const char *title)
{
    double step = round_step(most > 0 ? most / 10 : 1);
    return (struct axis){0, (floor(MAX(most, 0) / step) + 1) * step, unit, false, title};
}

static double axis_share(struct axis axis, double value)
{
    value = CLAMP(value, axis.low, axis.high);
    return axis.log ? log(value / axis.low) / log(axis.high / axis.low)
                    : (value - axis.low) / (axis.high - axis.low);
}

double chart_x(const struct chart *chart, double value)
{
    return chart->left + chart->width * axis_share(chart->x, value);
}

double chart_y(const struct chart *chart, double value)
{
    return chart->top + chart->height * (1 - axis_share(chart->y, value));
}

// `step` is the distance between ticks; 0 on a log axis, whose ticks each choose their own unit.
static char *tick_label(struct axis axis, double value, double step)
{
    static const char *const durations[] = {" ns", " µs", " ms", " s"};
    static const char *const numbers[] = {"", "k", "M", "G"};
    if (axis.unit == AXIS_PERCENT)
        return g_strdup_printf("%g%%", 100 * value);
    if (axis.unit == AXIS_INSTANT)
        return g_strdup(words_time(axis.clock, axis.clock.origin_ns + llround(value),
                                   (int)CLAMP(ceil(9 - log10(step) - 1e-9), 0, 6))
                            .text);
    if (value == 0)
        return g_strdup("0");
    double size = step > 0 ? axis.high / 2 : value;
    int thousands = CLAMP((int)floor(log10(fabs(size)) / 3 + 1e-9), 0, 3);
    return g_strdup_printf("%g%s", value / pow(1000, thousands),
                           (axis.unit == AXIS_DURATION ? durations : numbers)[thousands]);
}

static void draw_tick(const struct chart *chart, bool across, double value, double step)
{
    g_autofree char *label = tick_label(across ? chart->x : chart->y, value, step);
    struct lettering lettering = tick_lettering;
    lettering.anchor = across ? ANCHOR_MIDDLE : ANCHOR_END;
    double bottom = chart->top + chart->height;
    if (across) {
        double x = chart_x(chart, value);
        canvas_rule(chart->canvas, x, chart->top, x, bottom, COLOUR_GRID);
        canvas_rule(chart->canvas, x, bottom, x, bottom + 5, COLOUR_FAINT);
        double half = canvas_text_width(chart->canvas, lettering, label) / 2;
        if (half < x && x + half < CANVAS_WIDTH)
            canvas_text(chart->canvas, x, bottom + 13, lettering, label);
    } else {
        double y = chart_y(chart, value);
        canvas_rule(chart->canvas, chart->left, y, chart->left + chart->width, y, COLOUR_GRID);
        canvas_text(chart->canvas, chart->left - 6, y, lettering, label);
    }
}

static void draw_linear_ticks(const struct chart *chart, bool across)
{
    struct axis axis = across ? chart->x : chart->y;
    if (axis.unit == AXIS_NONE)
        return;
    bool is_clock = axis.unit == AXIS_INSTANT && axis.clock.wall_ns != NONE;
    double spacing = !is_clock ? 64 : axis.clock.dated ? 190 : 88;
    double most_ticks = across ? chart->width / spacing : MAX(4, chart->height / 40);
    double step = (is_clock ? clock_step : round_step)((axis.high - axis.low) / most_ticks);
    double zero = is_clock ? -(double)words_since_midnight_ns(axis.clock) : 0;
    for (int64_t i = ceil((axis.low - zero) / step - 1e-6);
         zero + i * step <= axis.high + step * 1e-6; i++)
        draw_tick(chart, across, zero + i * step, step);
}

static void draw_log_ticks(const struct chart *chart)
{
    double bottom = chart->top + chart->height;
    for (int power = floor(log10(chart->x.low)); power <= log10(chart->x.high) + 1e-9; power++)
        for (int digit = 1; digit < 10; digit++) {
            double value = digit * pow(10, power), x = chart_x(chart, value);
            if (value < chart->x.low || value > chart->x.high)
                continue;
            if (digit == 1)
                draw_tick(chart, true, value, 0);
            else
                canvas_rule(chart->canvas, x, bottom, x, bottom + 2.5, COLOUR_FAINT);
        }
}

struct chart chart_begin(struct canvas *canvas, struct axis x, struct axis y, double left,
                         double height)
{
    struct chart chart = {canvas, x, y, left, canvas->y + 10, RIGHT_EDGE - left, height};
    if (x.log)
        draw_log_ticks(&chart);
    else
        draw_linear_ticks(&chart, true);
    if (y.log)
        for (int power = ceil(log10(y.low) - 1e-9); power <= log10(y.high) + 1e-9; power++)
            draw_tick(&chart, false, pow(10, power), 0);
    else
        draw_linear_ticks(&chart, false);
    double bottom = chart.top + height;
    canvas_rule(canvas, left, bottom, RIGHT_EDGE, bottom, COLOUR_FAINT);
    canvas->y = bottom + (x.unit == AXIS_NONE ? 4 : 22);

    struct lettering lettering = {.size = 10.5, .colour = COLOUR_INK, .anchor = ANCHOR_MIDDLE};
    if (x.title) {
        canvas_text(canvas, left + chart.width / 2, canvas->y + 8, lettering, x.title);
        canvas->y += 20;
    }
    lettering.upright = true;
    if (y.title)
        canvas_text(canvas, CANVAS_MARGIN + 4, chart.top + height / 2, lettering, y.title);
    return chart;
}

struct pen chart_pen(size_t number)
{
    static const uint32_t colours[] = {0x000000, 0x0072b2, 0xd55e00, 0x009e73,
                                       0xcc79a7, 0xe69f00, 0x56b4e9};
    return (struct pen){colours[number % G_N_ELEMENTS(colours)], number % DASH_NO_LINE,
                        MARKER_CIRCLE + number % MARKER_DIAMOND};
}

static void draw_marker(struct canvas *canvas, struct pen pen, double x, double y)
{
    static const struct {
        int corners;
        double radius, turn;
    } shapes[] = {[MARKER_SQUARE] = {4, 3.9, G_PI_4},
                  [MARKER_TRIANGLE] = {3, 4.3, -G_PI_2},
                  [MARKER_DIAMOND] = {4, 4, 0}};
    if (pen.marker == MARKER_NONE)
        return;
    if (pen.marker == MARKER_CIRCLE)
        cairo_arc(canvas->cairo, x, y, 3, 0, 2 * G_PI);
    for (int i = 0; i < shapes[pen.marker].corners; i++) {
        double angle = shapes[pen.marker].turn + 2 * G_PI * i / shapes[pen.marker].corners;
        cairo_line_to(canvas->cairo, x + shapes[pen.marker].radius * cos(angle),
                      y + shapes[pen.marker].radius * sin(angle));
    }
    canvas_colour(canvas, pen.colour);
    cairo_fill(canvas->cairo);
}

static void stroke(struct canvas *canvas, struct pen pen)
{
    static const struct {
        int count;
        double lengths[4];
    } dashes[] = {[DASH_SOLID] = {0},
                  [DASH_LONG] = {2, {7, 3}},
                  [DASH_DOTS] = {2, {1.6, 2}},
                  [DASH_MIXED] = {4, {7, 2, 1.6, 2}},
                  [DASH_SHORT] = {2, {3.5, 3.5}},
                  [DASH_SPARSE] = {2, {1.6, 5}}};
    canvas_colour(canvas, pen.colour);
    cairo_set_line_width(canvas->cairo, 1.6);
    cairo_set_dash(canvas->cairo, dashes[pen.dash].lengths, dashes[pen.dash].count, 0);
    cairo_stroke(canvas->cairo);
    cairo_set_dash(canvas->cairo, NULL, 0, 0);
}

void chart_line(const struct chart *chart, struct pen pen, const GArray *points)
{
    const struct xy *point = (const struct xy *)points->data;
    bool joined = pen.dash != DASH_NO_LINE;
    if (joined) {
        for (size_t i = 0; i < points->len; i++)
            if (isnan(point[i].y))
                cairo_new_sub_path(chart->canvas->cairo);
            else
                cairo_line_to(chart->canvas->cairo, chart_x(chart, point[i].x),
                              chart_y(chart, point[i].y));
        stroke(chart->canvas, pen);
    }
    // Each shape has its own places, so that all of them show where lines coincide.
    double offset = chart->left + MARKER_SPACING * pen.marker / MARKER_DIAMOND, last_place = NAN;
    for (size_t i = 0; i < points->len; i++) {
        double x = chart_x(chart, point[i].x), place = floor((x - offset) / MARKER_SPACING);
        if (isnan(point[i].y) || (joined && place == last_place))
            continue;
        draw_marker(chart->canvas, pen, x, chart_y(chart, point[i].y));
        last_place = place;
    }
}

void chart_band(const struct chart *chart, double from, double to, const char *label)
{
    cairo_t *cairo = chart->canvas->cairo;
    double x = chart_x(chart, from), width = MAX(chart_x(chart, to) - x, 1);
    cairo_set_source_rgba(cairo, 0.9, 0.62, 0, 0.2);
    cairo_rectangle(cairo, x, chart->top, width, chart->height);
    cairo_fill(cairo);
    struct lettering lettering = {.size = 9, .colour = COLOUR_INK, .anchor = ANCHOR_MIDDLE};
    if (label && canvas_text_width(chart->canvas, lettering, label) <= width + 24)
        canvas_text(chart->canvas, x + width / 2, chart->top - 6, lettering, label);
}

void chart_title(struct canvas *canvas, const char *title, const char *subtitle)
{
    canvas_text(canvas, CANVAS_MARGIN, canvas->y + 7,
                (struct lettering){14, COLOUR_INK, .bold = true, .max_width = TEXT_WIDTH}, title);
    canvas->y += 20;
    if (subtitle) {
        canvas_text(canvas, CANVAS_MARGIN, canvas->y + 6,
                    (struct lettering){10.5, COLOUR_FAINT, .max_width = TEXT_WIDTH}, subtitle);
        canvas->y += 18;
    }
}

// The end of as many words as fit in `lettering`, and of at least one.
static char *line_end(struct canvas *canvas, struct lettering lettering, char *text)
{
    char *end = strchrnul(text, ' ');
    while (*end) {
        char *next = strchrnul(end + 1, ' ');
        g_autofree char *line = g_strndup(text, (size_t)(next - text));
        if (canvas_text_width(canvas, (struct lettering){lettering.size}, line) >
            lettering.max_width)
            break;
        end = next;
    }
    return end;
}

void chart_note(struct canvas *canvas, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const struct lettering lettering = {9, COLOUR_FAINT, .max_width = RIGHT_EDGE - CHART_LEFT};
    char *rest = text;
    for (int line = 1; line < NOTE_LINES; line++) {
        char *end = line_end(canvas, lettering, rest);
        if (!*end)
            break;
        *end = '\0';
        canvas_text(canvas, CHART_LEFT, canvas->y + ROW_HEIGHT / 2, lettering, rest);
        canvas->y += ROW_HEIGHT - 3;
        rest = end + 1;
    }
    canvas_text(canvas, CHART_LEFT, canvas->y + ROW_HEIGHT / 2, lettering, rest);
    canvas->y += ROW_HEIGHT;
}

void legend_add(struct legend *legend, struct pen pen, const char *label)
{
    struct canvas *canvas = legend->canvas;
    double key_width = pen.dash == DASH_NO_LINE ? 11 : 36;
    struct lettering lettering = {10, COLOUR_INK, .max_width = RIGHT_EDGE - CHART_LEFT - 48};
    double width = key_width + 5 + canvas_text_width(canvas, lettering, label);
    if (CHART_LEFT + legend->x + width > RIGHT_EDGE)
        legend_end(legend);

    double x = CHART_LEFT + legend->x, y = canvas->y + ROW_HEIGHT / 2;
    if (pen.dash != DASH_NO_LINE) {
        cairo_move_to(canvas->cairo, x, y);
        cairo_line_to(canvas->cairo, x + key_width, y);
        stroke(canvas, pen);
    } else if (pen.marker == MARKER_NONE) {
        canvas_box(canvas, x, y - key_width / 2, key_width, key_width, pen.colour);
    }
    draw_marker(canvas, pen, x + key_width / 2, y);
    canvas_text(canvas, x + key_width + 5, y, lettering, label);
    legend->x += width + 16;
}

void legend_end(struct legend *legend)
{
    if (legend->x > 0)
        legend->canvas->y += ROW_HEIGHT;
    legend->x = 0;
}
