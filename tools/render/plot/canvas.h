// A page to draw on with cairo, and its encoding as SVG, PNG or PDF. Lengths are in points.
#pragma once

#include "schema/error.h"

#include <cairo.h>
#include <stdint.h>

enum canvas_format { CANVAS_SVG, CANVAS_PNG, CANVAS_PDF };
extern const char *const canvas_format_names[];

#define CANVAS_WIDTH 640.0
#define CANVAS_MARGIN 16.0

// Colours are 0xRRGGBB.
enum { COLOUR_INK = 0x1a1a1a, COLOUR_FAINT = 0x595959, COLOUR_GRID = 0xe2e2e2 };

struct canvas {
    cairo_t *cairo;
    double y;          // how far down the page is filled; whoever draws moves it on
    GString *svg_text; // private
};

enum anchor { ANCHOR_START, ANCHOR_MIDDLE, ANCHOR_END };

struct lettering {
    double size;
    uint32_t colour;
    enum anchor anchor;
    bool bold;
    bool upright;     // turned to run up the page
    double max_width; // longer text loses its middle; 0 for no limit
};

// `draw` is called twice, first to find the page's height. Returns the file's bytes.
GBytes *canvas_render(enum canvas_format format, void (*draw)(struct canvas *, const void *),
                      const void *data, GError **error);

void canvas_colour(struct canvas *canvas, uint32_t colour);
void canvas_box(struct canvas *canvas, double x, double y, double width, double height,
                uint32_t colour);
// A thin, solid line.
void canvas_rule(struct canvas *canvas, double x0, double y0, double x1, double y1,
                 uint32_t colour);

// One line, centred on `y`. Any bytes are safe. In SVG it is a text element, which can be searched
// and edited, where cairo alone would write outlines.
void canvas_text(struct canvas *canvas, double x, double y, struct lettering lettering,
                 const char *text);
double canvas_text_width(struct canvas *canvas, struct lettering lettering, const char *text);
