#include "tools/sections.h"

#include "tools/render/verdict.h"

// In the order of the text report, where the verdict stands before them all.
static const struct section *const sections[] = {
    &findings_section, &requests_section, &spikes_section, &mmu_section,
    &pauses_section,   &convoys_section,  &stalls_section, &memory_section,
    &knee_section,     &phases_section,   &hot_section,    &waits_section,
    &timeline_section, &flames_section,   &load_section,   &recording_section,
};

static bool has_needs(const struct analysis *analysis, const struct section *section)
{
    for (int source = 0; source_names[source]; source++)
        if (section->needs & SOURCE_BIT(source) && analysis_has(analysis, source))
            return true;
    return !section->needs;
}

static const struct section *find_section(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        if (g_str_equal(sections[i]->name, name))
            return sections[i];
    return NULL;
}

bool sections_check(const char *only, GError **error)
{
    g_auto(GStrv) names = g_strsplit(only, ",", -1);
    const char *unknown = names[0] ? NULL : "";
    for (size_t i = 0; names[i] && !unknown; i++)
        unknown = find_section(names[i]) ? NULL : names[i];
    if (!unknown)
        return true;
    g_autoptr(GString) choices = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        g_string_append_printf(choices, "%s%s", i ? ", " : "", sections[i]->name);
    return stall_fail(error, STALL_ERROR_USAGE, "--only: '%s' is not one of %s", unknown,
                      choices->str);
}

json_t *sections_build_one(struct analysis *analysis, const char *name)
{
    const struct section *section = find_section(name);
    // Of the programs that one pid ran in turn, the leading one stands for it.
    if (!section->of_leader && analysis->options.pid == NONE)
        analysis = analysis->service->subject;
    return has_needs(analysis, section) ? section->build(analysis) : json_null();
}

json_t *sections_build(struct analysis *analysis, const char *only)
{
    g_auto(GStrv) names = only ? g_strsplit(only, ",", -1) : NULL;
    json_t *document = json_object();
    // The last of the table comes first here, since it says what the rest is about.
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const struct section *section = sections[(i ? i : G_N_ELEMENTS(sections)) - 1];
        if (names ? g_strv_contains((const char *const *)names, section->name)
                  : !section->on_request)
            json_object_set_new(document, section->name,
                                sections_build_one(analysis, section->name));
    }
    return document;
}

struct analysis *sections_leader(struct service *service, const char *only)
{
    g_auto(GStrv) names = g_strsplit(only ? only : "", ",", -1);
    return g_strv_contains((const char *const *)names, pauses_section.name)
               ? verdict_leader_in_pauses(service)
               : verdict_leader(service);
}

void sections_print(struct text *text, const json_t *document, const char *only)
{
    g_auto(GStrv) names = only ? g_strsplit(only, ",", -1) : NULL;
    text->clock = member_clock(json_object_get(document, "recording"));
    verdict_print(text, document);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        const struct section *section = sections[i];
        if (names && !g_strv_contains((const char *const *)names, section->name))
            continue;
        const json_t *value = json_object_get(document, section->name);
        if (value && !json_is_null(value) && section->print)
            section->print(text, value);
        else if (names && json_is_null(value))
            text_heading(text, "The recording has no evidence for '%s'.", section->name);
        else if (names && section->on_request)
            text_heading(text, "'%s' has no text form; add --format json.", section->name);
    }
}
