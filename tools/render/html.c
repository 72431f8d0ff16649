// page.html names its parts as an ordinary page would. Each is put in the place of its name.
#include "tools/render/html.h"

#include "schema/embedded.h"
#include "tools/render/page_view.h"
#include "tools/sections.h"

extern const struct embedded report_files[];

static const char *file_text(const char *name)
{
    const struct embedded *file = report_files;
    while (file->name && !g_str_equal(file->name, name))
        file++;
    g_assert(file->name);
    return file->text;
}

// JSON has '<' only inside strings. Without one, no name can end the script or open a comment.
static int print_json_part(const char *part, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++)
        if (part[i] == '<')
            fputs("\\u003c", out);
        else
            putc(part[i], out);
    return 0;
}

// For viewers that run no scripts, as those of mail and of issue trackers often do not.
static char *summary_text(const json_t *results)
{
    char *summary = NULL;
    size_t size, i;
    FILE *stream = open_memstream(&summary, &size);
    struct text text = {.out = stream, .width = 100, .rows = 10};
    text_paragraph(&text, STYLE_PLAIN, "", "The charts of this report need JavaScript.");
    const json_t *document;
    json_array_foreach (results, i, document) {
        text_heading(&text, "%s", member_text(document, "label"));
        sections_print(&text, document, NULL);
    }
    fclose(stream);
    return summary;
}

static void print_part(FILE *out, const char *name, const json_t *results, const json_t *recordings)
{
    if (g_str_has_suffix(name, ".css")) {
        fprintf(out, "<style>\n%s</style>", file_text(name));
    } else if (g_str_has_suffix(name, ".js")) {
        fprintf(out, "<script>\n%s\n</script>", file_text(name));
    } else if (g_str_equal(name, "data.json")) {
        fputs("<script id=\"data\" type=\"application/json\">", out);
        g_autoptr(json_t) data = page_data(recordings);
        json_dump_callback(data, print_json_part, out,
                           JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
        fputs("</script>", out);
    } else {
        g_autofree char *text =
            g_str_equal(name, "summary.txt") ? summary_text(results) : g_strdup(file_text(name));
        g_autofree char *escaped = g_markup_escape_text(text, -1);
        fprintf(out, "<pre>%s</pre>", escaped);
    }
}

void html_print(FILE *out, const json_t *results, const json_t *recordings)
{
    g_autoptr(GRegex) reference = g_regex_new(
        "<link rel=\"stylesheet\" href=\"([^\"]+)\">|<script [^>]*src=\"([^\"]+)\"></script>|"
        "<pre data-insert=\"([^\"]+)\"></pre>",
        0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    const char *page = file_text("page.html");
    int done = 0;
    for (g_regex_match(reference, page, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start, end;
        g_match_info_fetch_pos(match, 0, &start, &end);
        fwrite(page + done, 1, start - done, out);
        g_autofree char *name = g_match_info_fetch(match, g_match_info_get_match_count(match) - 1);
        print_part(out, name, results, recordings);
        done = end;
    }
    fputs(page + done, out);
}
