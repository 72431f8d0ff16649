// The first screen, drawn from the sections `recording`, `findings`, `phases` and `memory`.
#include "tools/render/verdict.h"

#include "tools/render/values.h"

// Later findings get a headline only, unless the user asks for more, so that one screen holds all.
enum { FINDINGS_IN_FULL = 3, DETAIL_RANGES_SHOWN = 4, CHANGES_SHOWN = 4 };

bool verdict_shows_note(const json_t *note)
{
    return g_str_equal(member_text(note, "kind"), note_kind_names[NOTE_INFO]) &&
           member_integer(note, "time_ns") != NONE;
}

const char *verdict_runtime(const json_t *recording)
{
    const char *runtime = member_text(recording, "runtime");
    return member_integer(recording, "pid") == NONE && g_str_equal(runtime, "native") ? NULL
                                                                                      : runtime;
}

static void print_title(struct text *text, const json_t *recording)
{
    const char *name = member_text(recording, "name");
    name = name ? name : member_text(recording, "subject");
    g_autoptr(GString) title = g_string_new(name ? name : "[unknown]");
    if (member_integer(recording, "pid") != NONE)
        g_string_append_printf(title, " (pid %" G_GINT64_FORMAT ", %s)",
                               member_integer(recording, "pid"), verdict_runtime(recording));
    else if (verdict_runtime(recording))
        g_string_append_printf(title, " (%s)", verdict_runtime(recording));

    int64_t start_ns = member_integer(recording, "start_ns");
    if (start_ns != NONE)
        g_string_append_printf(title, ", %s",
                               words_duration(member_integer(recording, "end_ns") - start_ns).text);
    if (start_ns != NONE && start_ns != text->clock.origin_ns)
        g_string_append_printf(title, " from %s", words_instant(text->clock, start_ns).text);
    int64_t processors = member_integer(recording, "processors");
    if (processors != NONE)
        g_string_append_printf(title, " on %" G_GINT64_FORMAT " processor%s", processors,
                               words_plural(processors));
    if (member_integer(recording, "pid_count") > 1)
        g_string_append_printf(title, ", one of %" G_GINT64_FORMAT " processes",
                               member_integer(recording, "pid_count"));
    text_heading(text, "%s", title->str);
}

static void print_detail(struct text *text, const json_t *recording)
{
    const json_t *detail = json_object_get(recording, "detail");
    size_t count = json_array_size(detail);
    size_t shown = text->rows == SIZE_MAX ? count : MIN(count, DETAIL_RANGES_SHOWN);
    g_autoptr(GString) ranges = g_string_new(NULL);
    int64_t kept_ns = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t start_ns = member_integer(json_array_get(detail, i), "start_ns");
        int64_t end_ns = member_integer(json_array_get(detail, i), "end_ns");
        kept_ns += end_ns - start_ns;
        if (i + shown >= count)
            g_string_append_printf(ranges, "%s%s to %s", ranges->len ? ", " : "",
                                   words_instant(text->clock, start_ns).text,
                                   words_instant(text->clock, end_ns).text);
    }
    if (!json_is_array(detail) ||
        kept_ns >= member_integer(recording, "end_ns") - member_integer(recording, "start_ns"))
        return;
    if (shown < count)
        g_string_append_printf(ranges, ", and %zu earlier", count - shown);
    if (count == 0)
        text_paragraph(text, STYLE_PLAIN, "",
                       "The detail of this range has expired; only its summaries are left.");
    else
        text_paragraph(text, STYLE_PLAIN, "",
                       "Detail is kept for %s (%s); of the rest, only summaries are left.",
                       words_duration(kept_ns).text, ranges->str);
}

static void print_events(struct text *text, const json_t *recording)
{
    const json_t *notes = json_object_get(recording, "notes");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(notes); i++) {
        if (!verdict_shows_note(json_array_get(notes, i)) || count++ >= text->rows)
            continue;
        if (count == 1)
            text_gap(text);
        text_paragraph(text, STYLE_PLAIN, "- ", "%s",
                       member_text(json_array_get(notes, i), "text"));
    }
    if (count > text->rows)
        text_paragraph(text, STYLE_PLAIN, "", "--only recording shows %zu more.",
                       count - text->rows);
}

// Begins a new line after each `stop`, which is a full stop and the space that follows it.
static void print_sentences(struct text *text, const char *indent, const char *sentences,
                            const char *stop)
{
    g_auto(GStrv) lines = g_strsplit(sentences, stop, -1);
    for (size_t i = 0; lines[i]; i++)
        text_paragraph(text, STYLE_PLAIN, indent, "%s%s", lines[i], lines[i + 1] ? "." : "");
}

static void print_finding(struct text *text, size_t number, const json_t *finding)
{
    g_autofree char *lead = g_strdup_printf("%zu. ", number);
    g_autofree char *indent = g_strnfill(strlen(lead), ' ');
    bool in_full = number <= FINDINGS_IN_FULL || text->rows == SIZE_MAX;
    if (in_full || number == FINDINGS_IN_FULL + 1)
        text_gap(text);
    text_paragraph(text, STYLE_STRONG, lead, "%s", member_text(finding, "headline"));
    if (in_full && member_text(finding, "detail"))
        print_sentences(text, indent, member_text(finding, "detail"), ".\n");
    if (in_full && member_text(finding, "advice"))
        text_paragraph(text, STYLE_PLAIN, indent, "%s", member_text(finding, "advice"));
}

// What was not examined matters most when nothing was found, and always if it is pauses.
static void print_scope(struct text *text, const json_t *recording, bool found_nothing,
                        bool changed)
{
    const json_t *examined = json_object_get(recording, "examined");
    const json_t *unexamined = json_object_get(recording, "unexamined");
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(examined); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               json_string_value(json_array_get(examined, i)));
    if (found_nothing || json_array_size(unexamined) > 0)
        text_gap(text);
    if (found_nothing) {
        text_paragraph(text, STYLE_STRONG, "", "%s",
                       changed     ? "Nothing else found."
                       : list->len ? "Nothing found."
                                   : "Nothing could be examined.");
        if (list->len)
            text_paragraph(text, STYLE_PLAIN, "Examined: ", "%s.", list->str);
    }

    g_string_truncate(list, 0);
    for (size_t i = 0; i < json_array_size(unexamined); i++) {
        const json_t *gap = json_array_get(unexamined, i);
        const char *what = member_text(gap, "what"), *why = member_text(gap, "why");
        // Neighbours with one reason share it.
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", what);
        const json_t *next = json_array_get(unexamined, i + 1);
        bool explained = found_nothing || g_str_equal(what, "pauses");
        if (next && (!explained || !g_strcmp0(why, member_text(next, "why"))))
            continue;
        text_paragraph(text, STYLE_PLAIN, "Not examined: ", "%s.%s%s", list->str,
                       explained && why ? " " : "", explained && why ? why : "");
        g_string_truncate(list, 0);
    }
}

// A change of behaviour is no finding, since it may be the program's job, but may be what the user
// came for. With no finding to fill the screen, the first is told in full. Returns whether there
// was any.
static bool print_changes(struct text *text, const json_t *document, bool found_nothing)
{
    const json_t *phases = json_object_get(document, "phases");
    size_t count = json_array_size(phases), shown = MIN(count, CHANGES_SHOWN + 1);
    if (count < 2)
        return false;
    g_autoptr(GString) times = g_string_new(NULL);
    for (size_t i = 1; i < shown; i++) {
        int64_t start_ns = member_integer(json_array_get(phases, i), "start_ns");
        g_string_append_printf(times, "%s%s",
                               i == 1          ? ""
                               : i + 1 < count ? ", "
                                               : " and ",
                               words_instant(text->clock, start_ns).text);
    }
    text_gap(text);
    text_paragraph(text, found_nothing ? STYLE_STRONG : STYLE_PLAIN, "",
                   "Its behaviour changed at %s%s: see Phases below.", times->str,
                   shown < count ? " and later" : "");
    if (found_nothing) {
        const json_t *first = json_array_get(phases, 1);
        text_paragraph(text, STYLE_PLAIN, "   ", "From %s to %s:",
                       words_instant(text->clock, member_integer(first, "start_ns")).text,
                       words_instant(text->clock, member_integer(first, "end_ns")).text);
        print_sentences(text, "   ", member_text(first, "summary"), ". ");
    }
    if (json_object_get(document, "findings") &&
        g_strcmp0(member_text(json_object_get(document, "memory"), "verdict"), "quiet") == 0)
        text_paragraph(text, STYLE_PLAIN, found_nothing ? "   " : "", "Memory was not slow.");
    return true;
}

static void print_warnings(struct text *text, const json_t *warnings)
{
    size_t count = json_array_size(warnings), shown = text_rows(text, warnings);
    if (count > 0)
        text_gap(text);
    for (size_t i = 0; i < shown; i++)
        text_paragraph(text, STYLE_ALERT, "Warning: ", "%s",
                       json_string_value(json_array_get(warnings, i)));
    if (shown < count)
        text_paragraph(text, STYLE_PLAIN, "", "--only recording shows %zu more.", count - shown);
}

void verdict_print(struct text *text, const json_t *document)
{
    const json_t *recording = json_object_get(document, "recording");
    const json_t *findings = json_object_get(document, "findings");
    bool found_nothing = findings && json_array_size(findings) == 0;
    print_title(text, recording);
    print_detail(text, recording);
    for (size_t i = 0; i < json_array_size(findings); i++)
        print_finding(text, i + 1, json_array_get(findings, i));
    bool changed = print_changes(text, document, found_nothing);
    // Where all detail has expired, the reasons that a source gives for its absence are beside the
    // point.
    const json_t *detail = json_object_get(recording, "detail");
    bool expired = json_is_array(detail) && json_array_size(detail) == 0 &&
                   member_integer(recording, "end_ns") > member_integer(recording, "start_ns");
    if (findings && !expired)
        print_scope(text, recording, found_nothing, changed);
    print_events(text, recording);
    print_warnings(text, json_object_get(recording, "warnings"));
}
