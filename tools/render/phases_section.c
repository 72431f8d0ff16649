#include "analyzers/phases/phases.h"
#include "analyzers/wording.h"
#include "tools/render/series_values.h"
#include "tools/sections.h"

// Phases are few and tile the recording, so they stand in time order and --top does not cut them.
static json_t *build(struct analysis *analysis)
{
    const struct phases *phases = phases_of(analysis);
    if (!phases)
        return json_null();
    json_t *list = json_array();
    for (guint i = 0; i < phases->list->len; i++) {
        const struct phase *phase = &g_array_index(phases->list, struct phase, i);
        g_auto(Wording) wording = wording_of(analysis->recording, 0, phase->summary);
        g_autofree char *summary = wording_summary(&wording);
        const struct member members[] = {
            {"start_ns", value_integer(phase->span.start_ns)},
            {"end_ns", value_integer(phase->span.end_ns)},
            {"summary", value_text(summary)},
            {"detail", value_text(wording.headline)},
            {"moved", value_moves(phase->moves)},
            {"grew", value_growth(analysis, phase->growth)},
        };
        json_array_append_new(list, value_object(members, G_N_ELEMENTS(members)));
    }
    return list;
}

static void print(struct text *text, const json_t *phases)
{
    size_t count = json_array_size(phases), shown = text_rows(text, phases);
    if (count < 2 && text->rows != SIZE_MAX)
        return;
    text_heading(text, "Phases");
    for (size_t i = 0; i < shown; i++) {
        const json_t *phase = json_array_get(phases, i);
        g_autofree char *lead = g_strdup_printf(
            "  %9s to %9s  ", words_instant(text->clock, member_integer(phase, "start_ns")).text,
            words_instant(text->clock, member_integer(phase, "end_ns")).text);
        text_paragraph(text, STYLE_PLAIN, lead, "%s", member_text(phase, "summary"));
    }
    if (shown < count)
        text_row(text, STYLE_FAINT, "  and %zu more; --only phases shows all", count - shown);
}

const struct section phases_section = {.name = "phases", .build = build, .print = print};
