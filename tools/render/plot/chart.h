// Titles, axes, lines and legends. Each part is laid out below the last.
#pragma once

#include "analyzers/words.h"
#include "tools/render/plot/canvas.h"

enum axis_unit {
    AXIS_NONE,     // no ticks
    AXIS_NUMBER,   // with k, M or G where it helps
    AXIS_PERCENT,  // of shares from 0 to 1
    AXIS_DURATION, // of nanoseconds, in µs, ms and s
    AXIS_INSTANT,  // of nanoseconds since the recording's start, told by its clock
};

struct axis {
    double low, high; // low < high; positive if `log`
    enum axis_unit unit;
    bool log;
    const char *title;        // may be NULL
    struct words_clock clock; // of AXIS_INSTANT
};

// From 0 to a round number above `most`.
struct axis axis_from_zero(double most, enum axis_unit unit, const char *title);

struct chart {
    struct canvas *canvas;
    struct axis x, y;
    double left, top, width, height; // of the area inside the axes
};

#define CHART_LEFT 72.0

// Draws the grid, the ticks and the axes' titles.
struct chart chart_begin(struct canvas *canvas, struct axis x, struct axis y, double left,
                         double height);

// Where a value is on the page. One beyond the axis is at its end.
double chart_x(const struct chart *chart, double value);
double chart_y(const struct chart *chart, double value);

enum marker { MARKER_NONE, MARKER_CIRCLE, MARKER_SQUARE, MARKER_TRIANGLE, MARKER_DIAMOND };
enum dash { DASH_SOLID, DASH_LONG, DASH_DOTS, DASH_MIXED, DASH_SHORT, DASH_SPARSE, DASH_NO_LINE };

struct pen {
    uint32_t colour;
    enum dash dash;
    enum marker marker;
};

// Pens for the lines of one chart: they differ in dashes and markers as well as in colour, so they
// can be told apart in greyscale. The colours are Okabe and Ito's, made for colour blindness.
struct pen chart_pen(size_t number);

struct xy {
    double x, y; // a NAN breaks the line
};

// `points` is of struct xy. A line gets a marker now and then; without one, every point does.
void chart_line(const struct chart *chart, struct pen pen, const GArray *points);

// Shades the chart between two values of x, with a label above that is left out if it does not fit.
void chart_band(const struct chart *chart, double from, double to, const char *label);

void chart_title(struct canvas *canvas, const char *title, const char *subtitle);
// A line of small print.
void chart_note(struct canvas *canvas, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A legend's entries flow in rows. Begin with {canvas}, add entries, and end it.
struct legend {
    struct canvas *canvas;
    double x; // private
};

// A pen with neither line nor marker is shown as a patch of its colour.
void legend_add(struct legend *legend, struct pen pen, const char *label);
void legend_end(struct legend *legend);
