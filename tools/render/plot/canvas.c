#include "tools/render/plot/canvas.h"

#include "tools/render/terminal_text.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <math.h>
#include <string.h>

#define PNG_PIXELS_PER_POINT 2.5
#define MAX_CHARACTERS 300

const char *const canvas_format_names[] = {"svg", "png", "pdf", NULL};

void canvas_colour(struct canvas *canvas, uint32_t colour)
{
    cairo_set_source_rgb(canvas->cairo, (colour >> 16) / 255.0, (colour >> 8 & 255) / 255.0,
                         (colour & 255) / 255.0);
}

void canvas_box(struct canvas *canvas, double x, double y, double width, double height,
                uint32_t colour)
{
    canvas_colour(canvas, colour);
    cairo_rectangle(canvas->cairo, x, y, width, height);
    cairo_fill(canvas->cairo);
}

void canvas_rule(struct canvas *canvas, double x0, double y0, double x1, double y1, uint32_t colour)
{
    canvas_colour(canvas, colour);
    cairo_set_line_width(canvas->cairo, 0.6);
    cairo_move_to(canvas->cairo, x0, y0);
    cairo_line_to(canvas->cairo, x1, y1);
    cairo_stroke(canvas->cairo);
}

static double measure(struct canvas *canvas, struct lettering lettering, const char *text)
{
    cairo_select_font_face(canvas->cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           lettering.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas->cairo, lettering.size);
    cairo_text_extents_t extents;
    cairo_text_extents(canvas->cairo, text, &extents);
    return extents.x_advance;
}

// Valid UTF-8 may still hold the noncharacters that XML and cairo refuse.
static char *printable(const char *text)
{
    g_autofree char *valid = terminal_text(text);
    GString *result = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool refused = (c & 0xfffe) == 0xfffe || (c >= 0xfdd0 && c <= 0xfdef);
        g_string_append_unichar(result, refused ? 0xfffd : c);
    }
    return g_string_free(result, false);
}

static char *fit(struct canvas *canvas, struct lettering lettering, const char *text)
{
    g_autofree char *whole = printable(text);
    if (lettering.max_width == 0 || measure(canvas, lettering, whole) <= lettering.max_width)
        return g_steal_pointer(&whole);
    long length = g_utf8_strlen(whole, -1);
    for (long side = MIN(length, MAX_CHARACTERS) / 2;; side--) {
        int head = g_utf8_offset_to_pointer(whole, side) - whole;
        g_autofree char *cut =
            g_strdup_printf("%.*s…%s", head, whole, g_utf8_offset_to_pointer(whole, length - side));
        if (side == 0 || measure(canvas, lettering, cut) <= lettering.max_width)
            return g_steal_pointer(&cut);
    }
}

double canvas_text_width(struct canvas *canvas, struct lettering lettering, const char *text)
{
    g_autofree char *shown = fit(canvas, lettering, text);
    return measure(canvas, lettering, shown);
}

static void add_svg_text(GString *svg, double x, double y, struct lettering lettering,
                         const char *text)
{
    static const char *const anchors[] = {"start", "middle", "end"};
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(svg,
                           "<text transform=\"translate(%.1f %.1f)%s\" font-size=\"%g\" "
                           "fill=\"#%06x\" text-anchor=\"%s\"%s>%s</text>\n",
                           x, y, lettering.upright ? " rotate(-90)" : "", lettering.size,
                           lettering.colour, anchors[lettering.anchor],
                           lettering.bold ? " font-weight=\"bold\"" : "", escaped);
}

void canvas_text(struct canvas *canvas, double x, double y, struct lettering lettering,
                 const char *text)
{
    g_autofree char *shown = fit(canvas, lettering, text);
    double to_baseline = 0.35 * lettering.size;
    *(lettering.upright ? &x : &y) += to_baseline;
    if (canvas->svg_text) {
        add_svg_text(canvas->svg_text, x, y, lettering, shown);
        return;
    }
    cairo_save(canvas->cairo);
    double width = measure(canvas, lettering, shown);
    canvas_colour(canvas, lettering.colour);
    cairo_translate(canvas->cairo, x, y);
    cairo_rotate(canvas->cairo, lettering.upright ? -G_PI_2 : 0);
    cairo_move_to(canvas->cairo, -width * lettering.anchor / ANCHOR_END, 0);
    cairo_show_text(canvas->cairo, shown);
    cairo_new_path(canvas->cairo);
    cairo_restore(canvas->cairo);
}

static cairo_status_t append_bytes(void *file, const unsigned char *bytes, unsigned int size)
{
    g_string_append_len(file, (const char *)bytes, size);
    return CAIRO_STATUS_SUCCESS;
}

static cairo_surface_t *surface_new(enum canvas_format format, double height, GString *file)
{
    if (format == CANVAS_SVG)
        return cairo_svg_surface_create_for_stream(append_bytes, file, CANVAS_WIDTH, height);
    if (format == CANVAS_PDF)
        return cairo_pdf_surface_create_for_stream(append_bytes, file, CANVAS_WIDTH, height);
    cairo_surface_t *image = cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, CANVAS_WIDTH * PNG_PIXELS_PER_POINT, height * PNG_PIXELS_PER_POINT);
    cairo_surface_set_device_scale(image, PNG_PIXELS_PER_POINT, PNG_PIXELS_PER_POINT);
    return image;
}

// Unhinted text has the same width on every surface, so the layout is the same too.
static cairo_t *context_new(cairo_surface_t *surface)
{
    cairo_t *cairo = cairo_create(surface);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    return cairo;
}

static double page_height(void (*draw)(struct canvas *, const void *), const void *data)
{
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, 1, 1);
    struct canvas canvas = {.cairo = context_new(surface), .y = CANVAS_MARGIN};
    draw(&canvas, data);
    cairo_destroy(canvas.cairo);
    cairo_surface_destroy(surface);
    return 2 * ceil((canvas.y + CANVAS_MARGIN / 2) / 2);
}

GBytes *canvas_render(enum canvas_format format, void (*draw)(struct canvas *, const void *),
                      const void *data, GError **error)
{
    double height = page_height(draw, data);
    g_autoptr(GString) file = g_string_new(NULL);
    g_autoptr(GString) svg_text =
        g_string_new("<g font-family=\"'DejaVu Sans', Helvetica, Arial, sans-serif\">\n");
    cairo_surface_t *surface = surface_new(format, height, file);
    struct canvas canvas = {context_new(surface), CANVAS_MARGIN,
                            format == CANVAS_SVG ? svg_text : NULL};
    canvas_box(&canvas, 0, 0, CANVAS_WIDTH, height, 0xffffff);
    draw(&canvas, data);

    cairo_status_t status = cairo_status(canvas.cairo);
    cairo_destroy(canvas.cairo);
    if (status == CAIRO_STATUS_SUCCESS && format == CANVAS_PNG)
        status = cairo_surface_write_to_png_stream(surface, append_bytes, file);
    cairo_surface_finish(surface);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_status(surface);
    cairo_surface_destroy(surface);
    if (status != CAIRO_STATUS_SUCCESS) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED,
                    "cannot draw the plot: %s; try fewer recordings or another format",
                    cairo_status_to_string(status));
        return NULL;
    }
    if (format == CANVAS_SVG) {
        g_string_append(svg_text, "</g>\n");
        g_string_insert(file, g_strrstr(file->str, "</svg>") - file->str, svg_text->str);
    }
    return g_string_free_to_bytes(g_steal_pointer(&file));
}

// fontconfig keeps its configuration for good, and refers to parts of it by offsets, which
// LeakSanitizer cannot follow. Only that sanitizer calls these.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libfontconfig.so";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
