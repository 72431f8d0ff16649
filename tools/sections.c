#include "tools/sections.h"

#include "analyzers/overview.h"
#include "analyzers/tally.h"
#include "tools/render/verdict.h"

// In the order of the text report, where the verdict stands before them all.
static const struct section *const sections[] = {
    &findings_section, &mmu_section,    &pauses_section, &convoys_section,   &stalls_section,
    &memory_section,   &knee_section,   &phases_section, &hot_section,       &waits_section,
    &timeline_section, &flames_section, &load_section,   &recording_section,
};

// A build or a shell script may start thousands of processes. Findings are looked for in this many
// with most CPU time, and in as many of the rest that paused or froze longest.
enum { MOST_CANDIDATES = 8 };

static bool has_needs(const struct analysis *analysis, const struct section *section)
{
    for (int source = 0; source_names[source]; source++)
        if (section->needs & SOURCE_BIT(source) && analysis_has(analysis, source))
            return true;
    return !section->needs;
}

// -1 if there is none.
static int64_t greatest_cost(struct analysis *analysis)
{
    const GArray *list = findings_of(analysis)->list;
    return list->len ? g_array_index(list, struct finding, 0).cost_ns : -1;
}

static int64_t standstill_ns(const struct row_index *index, uint32_t process_id)
{
    const struct recording *recording = index->recording;
    const struct process_rows *process = &index->processes[process_id];
    int64_t total_ns = 0;
    for (size_t i = 0; i < process->pauses.count; i++) {
        const struct pause *pause = &recording->pauses[process->pauses.at[i]];
        total_ns += pause->end_ns - pause->start_ns;
    }
    for (size_t i = 0; i < process->threads.count; i++) {
        struct rows stalls = index->threads[process->threads.at[i]].stalls;
        for (size_t j = 0; j < stalls.count; j++) {
            const struct stall *stall = &recording->stalls[stalls.at[j]];
            total_ns += stall->kind == KIND_FROZEN ? stall->end_ns - stall->start_ns : 0;
        }
    }
    return total_ns;
}

static GArray *candidates(const struct row_index *index, const GArray *processes)
{
    g_autoptr(Tally) paused = tally_new();
    GArray *ids = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < processes->len; i++) {
        uint32_t id = g_array_index(processes, struct process_time, i).process_id;
        int64_t paused_ns = i < MOST_CANDIDATES ? 0 : standstill_ns(index, id);
        if (i < MOST_CANDIDATES)
            g_array_append_val(ids, id);
        else if (paused_ns > 0)
            tally_add(paused, id, paused_ns);
    }
    g_autoptr(GArray) shares = tally_shares(paused);
    for (guint i = 0; i < MIN(shares->len, MOST_CANDIDATES); i++)
        g_array_append_val(ids, g_array_index(shares, struct share, i).id);
    return ids;
}

struct study *study_new(const struct recording *recording, const struct analysis_options *options)
{
    struct study *study = g_new(struct study, 1);
    study->index = row_index_new(recording);
    g_autoptr(GArray) processes = overview_processes(study->index, options->pid);
    g_autoptr(GArray) ids = candidates(study->index, processes);
    study->analysis =
        analysis_new(study->index, options, ids->len ? g_array_index(ids, uint32_t, 0) : 0);
    for (guint i = 1; i < ids->len; i++) {
        struct analysis *rival =
            analysis_new(study->index, options, g_array_index(ids, uint32_t, i));
        bool leads = greatest_cost(rival) > greatest_cost(study->analysis);
        analysis_free(leads ? study->analysis : rival);
        study->analysis = leads ? rival : study->analysis;
    }
    return study;
}

void study_free(struct study *study)
{
    if (!study)
        return;
    analysis_free(study->analysis);
    row_index_free(study->index);
    g_free(study);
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

json_t *sections_json(const struct recording *recording, const struct analysis_options *options,
                      const char *only)
{
    g_autoptr(Study) study = study_new(recording, options);
    return sections_build(study->analysis, only);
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
