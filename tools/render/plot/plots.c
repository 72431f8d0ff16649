#include "tools/render/plot/plots.h"

#include "tools/render/view.h"

void sheet_title(struct canvas *canvas, const struct sheet *sheet, const char *title)
{
    g_auto(Title) about = view_title(json_object_get(sheet->document, "recording"));
    g_autoptr(GString) text = g_string_new(sheet->label);
    if (member_text(json_object_get(sheet->document, "recording"), "name"))
        g_string_append_printf(text, ": %s", about.who);
    if (*about.when)
        g_string_append_printf(text, ", %s", about.when);
    chart_title(canvas, title, text->str);
}

double sheet_instant(const struct sheet *sheet, int64_t time_ns)
{
    return time_ns - member_integer(json_object_get(sheet->document, "recording"), "origin_ns");
}

struct axis sheet_time_axis(const struct sheet *sheet, const json_t *range)
{
    double start = sheet_instant(sheet, member_integer(range, "start_ns"));
    double end = sheet_instant(sheet, member_integer(range, "end_ns"));
    struct words_clock clock = member_clock(json_object_get(sheet->document, "recording"));
    return (struct axis){start,
                         MAX(end, start + 1),
                         AXIS_INSTANT,
                         false,
                         clock.wall_ns == NONE ? "Time since the recording began" : "Time of day",
                         clock};
}
