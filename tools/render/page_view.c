#include "tools/render/page_view.h"

#include "analyzers/series/measures.h"
#include "tools/render/captions.h"
#include "tools/render/view.h"

#include <math.h>

static const struct view_limits first_screen = {.findings = SIZE_MAX, .rows = 3};

// Takes over `text`.
static json_t *value_taken(char *text)
{
    json_t *value = value_text(text);
    g_free(text);
    return value;
}

// Limits go as text, since the page's numbers are cut to six digits.
static json_t *scales_json(void)
{
    json_t *scales = json_object();
    for (enum measure_unit unit = 0; unit < UNIT_COUNT; unit++) {
        json_t *rows = json_array();
        for (const struct words_scale *row = words_scales[unit];; row++) {
            json_array_append_new(rows,
                                  json_pack("{so sf si ss sb}", "below",
                                            json_sprintf("%.17g", MIN(row->below, G_MAXDOUBLE)),
                                            "per", row->per, "decimals", row->decimals, "suffix",
                                            row->suffix, "whole", row->whole));
            if (isinf(row->below))
                break;
        }
        json_object_set_new(scales, measure_unit_names[unit], rows);
    }
    return scales;
}

// The page tells times in the zone in which its sentences were made, wherever it is opened: from
// the local midnight before the origin, with the offset from UTC that was then in force.
static json_t *clock_json(struct words_clock clock)
{
    if (clock.wall_ns == NONE)
        return json_null();
    g_autoptr(GDateTime) origin = words_local_time(clock, clock.origin_ns);
    return json_pack("{so so so sb}", "date", value_taken(g_date_time_format(origin, "%F")), "zone",
                     value_taken(g_date_time_format(origin, "%:z")), "since_midnight_ns",
                     value_integer(words_since_midnight_ns(clock)), "dated", clock.dated);
}

static json_t *subject_json(const json_t *document, const struct title *title)
{
    const json_t *recording = json_object_get(document, "recording");
    struct words_clock clock = member_clock(recording);
    g_autoptr(GDateTime) start =
        clock.wall_ns == NONE ? NULL
                              : words_local_time(clock, member_integer(recording, "start_ns"));
    g_autofree char *date = start ? g_date_time_format(start, "%F %Z") : NULL;
    return json_pack("[s s* s* s*]", member_text(document, "label"),
                     *title->when ? title->when : NULL, date, member_text(recording, "host"));
}

static json_t *captions_json(const json_t *document)
{
    const json_t *pauses = json_object_get(document, "pauses"),
                 *list = json_object_get(pauses, "list");
    const json_t *convoys = json_object_get(document, "convoys"),
                 *memory = json_object_get(document, "memory");
    json_t *each_pause = json_array(), *each_convoy = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append_new(each_pause, value_taken(caption_pause(json_array_get(list, i))));
    for (size_t i = 0; i < json_array_size(convoys); i++) {
        const json_t *convoy = json_array_get(convoys, i);
        json_array_append_new(each_convoy,
                              json_pack("{so ss}", "heading", value_taken(caption_convoy(convoy)),
                                        "holders", caption_holders(convoy)));
    }
    const struct member members[] = {
        {"pauses", value_taken(json_is_object(pauses) ? caption_pauses(pauses) : NULL)},
        {"each_pause", each_pause},
        {"each_convoy", each_convoy},
        {"memory", value_taken(json_is_object(memory) ? caption_memory(memory) : NULL)},
        {"recording", value_taken(caption_recording(json_object_get(document, "recording")))},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static json_t *view_json(const json_t *document)
{
    const json_t *recording = json_object_get(document, "recording");
    g_auto(Title) title = view_title(recording);
    bool is_named = member_text(recording, "name") || member_text(recording, "subject");
    const struct member members[] = {
        {"title", value_text(is_named ? title.who : member_text(document, "label"))},
        {"subject", subject_json(document, &title)},
        {"clock", clock_json(member_clock(recording))},
        {"verdict", view_verdict(document, first_screen)},
        {"gaps", view_gaps(recording)},
        {"captions", captions_json(document)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

json_t *page_data(const json_t *documents)
{
    json_t *recordings = json_array();
    for (size_t i = 0; i < json_array_size(documents); i++) {
        json_t *document = json_copy(json_array_get(documents, i));
        json_object_set_new(document, "view", view_json(document));
        json_array_append_new(recordings, document);
    }
    json_t *kinds = json_pack("{ss}", "unknown", "unknown");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        json_object_set_new(kinds, kind_names[kind], json_string(caption_kinds[kind]));
    return json_pack("{so so so}", "scales", scales_json(), "kinds", kinds, "recordings",
                     recordings);
}
