#include "tools/render/plot/plots.h"

#include "analyzers/words.h"
#include "tools/render/verdict.h"

void sheet_title(struct canvas *canvas, const struct sheet *sheet, const char *title)
{
    const json_t *recording = json_object_get(sheet->document, "recording");
    const char *name = member_text(recording, "name"), *runtime = verdict_runtime(recording);
    int64_t start_ns = member_integer(recording, "start_ns");
    int64_t processors = member_integer(recording, "processors");
    g_autoptr(GString) text = g_string_new(sheet->label);
    if (name)
        g_string_append_printf(text, ": %s", name);
    if (runtime)
        g_string_append_printf(text, " (%s)", runtime);
    if (start_ns != NONE)
        g_string_append_printf(text, ", %s",
                               words_duration(member_integer(recording, "end_ns") - start_ns).text);
    if (processors != NONE)
        g_string_append_printf(text, " on %" G_GINT64_FORMAT " processor%s", processors,
                               words_plural(processors));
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
    return (struct axis){start, MAX(end, start + 1), AXIS_INSTANT, false,
                         "Time since the recording began"};
}
