#include "tools/render/fact_values.h"

#include "analyzers/wording.h"

static json_t *value_figure(const struct recording *recording, const struct fact_figure *figure)
{
    g_autofree char *address = NULL;
    switch (figure->type) {
    case FIGURE_SHARE:
    case FIGURE_NUMBER:
    case FIGURE_MEASURE:
        return value_real(figure_real(figure));
    case FIGURE_ADDRESS:
        if (figure->integer)
            address = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", (uint64_t)figure->integer);
        return value_text(address);
    case FIGURE_FLAG:
        return json_boolean(figure->integer);
    case FIGURE_TEXT:
        return value_text(figure->text);
    case FIGURE_STACK:
        return value_stack(recording, words_past_plumbing(recording, (uint32_t)figure->integer));
    case FIGURE_FACTS:
        return value_facts(recording, figure->facts);
    default:
        return value_integer(figure->integer);
    }
}

// Returns `object`.
static json_t *add_figures(json_t *object, const struct recording *recording,
                           const struct fact *fact)
{
    for (size_t i = 0; i < fact->figure_count; i++)
        json_object_set_new(object, fact->figures[i].name,
                            value_figure(recording, &fact->figures[i]));
    return object;
}

json_t *value_facts(const struct recording *recording, const GPtrArray *facts)
{
    json_t *list = json_array();
    for (guint i = 0; facts && i < facts->len; i++) {
        const struct fact *fact = facts->pdata[i];
        json_array_append_new(list,
                              add_figures(json_pack("{ss}", "code", fact->code), recording, fact));
    }
    return list;
}

json_t *value_sentence(const struct recording *recording, const struct fact *fact)
{
    g_auto(Wording) wording = wording_of(recording, 0, fact);
    g_autofree char *summary = wording_summary(&wording);
    return value_text(summary);
}

static json_t *value_notice(const struct recording *recording, const struct notice *notice)
{
    return json_pack(
        "{ss so so}", "code", notice->fact->code, "pid",
        value_integer(notice->process_id ? recording->processes[notice->process_id].pid : NONE),
        "figures", add_figures(json_object(), recording, notice->fact));
}

json_t *value_scope(const struct recording *recording, const struct notice *notice)
{
    g_auto(Wording) wording = wording_of(recording, notice->process_id, notice->fact);
    json_t *object = value_notice(recording, notice);
    json_object_set_new(object, "name", value_text(recording->processes[notice->process_id].name));
    json_object_set_new(object, "what", value_text(wording.headline));
    json_object_set_new(object, "why", value_text(wording.advice));
    return object;
}

json_t *value_warnings(const struct recording *recording, const GArray *notices)
{
    json_t *list = json_array();
    for (guint i = 0; i < notices->len; i++) {
        const struct notice *notice = &g_array_index(notices, struct notice, i);
        json_t *object = value_notice(recording, notice);
        json_object_set_new(object, "text", value_sentence(recording, notice->fact));
        json_array_append_new(list, object);
    }
    return list;
}

json_t *value_note(const struct recording *recording, const struct note *note)
{
    g_autoptr(json_t) figures = json_loads(note->figures ? note->figures : "{}", 0, NULL);
    const struct member members[] = {
        {"code", value_text(note->code)},
        {"pid", value_integer(recording->processes[note->process_id].pid)},
        {"figures", json_is_object(figures) ? json_incref(figures) : json_object()},
        {"text", value_text(note->text)},
        {"subject", value_text(note->subject)},
        {"kind", value_text(note_kind_names[note->kind])},
        {"time_ns", value_integer(note->time_ns)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static json_t *value_pids(const struct recording *recording, const GArray *process_ids)
{
    json_t *pids = json_array();
    for (guint i = 0; i < process_ids->len; i++) {
        int64_t pid = recording->processes[g_array_index(process_ids, uint32_t, i)].pid;
        if (pid != NONE)
            json_array_append_new(pids, json_integer(pid));
    }
    return pids;
}

json_t *value_finding(const struct recording *recording, const struct finding *finding)
{
    g_auto(Wording) wording = wording_of_finding(recording, finding);
    g_autofree char *kind = finding_kind(finding), *summary = wording_summary(&wording);
    const struct process *process = &recording->processes[finding->process_id];
    bool dated = span_length(finding->worst) > 0;
    const struct member members[] = {
        {"kind", value_text(kind)},
        {"code", value_text(finding->fact->code)},
        {"pid", value_integer(process->pid)},
        {"name", value_text(process->name)},
        {"pids", value_pids(recording, finding->process_ids)},
        {"tid", value_integer(recording->threads[finding->thread_id].tid)},
        {"evidence", value_text(evidence_names[finding->evidence])},
        {"cost_ns", value_integer(finding->cost_ns)},
        {"waiting_ns", value_integer(finding->waiting_ns)},
        {"start_ns", value_integer(dated ? finding->worst.start_ns : NONE)},
        {"end_ns", value_integer(dated ? finding->worst.end_ns : NONE)},
        {"stack", value_stack(recording, words_past_plumbing(recording, finding->stack_id))},
        {"figures", add_figures(json_object(), recording, finding->fact)},
        {"summary", value_text(summary)},
        {"headline", value_text(wording.headline)},
        {"detail", value_text(wording.detail)},
        {"advice", value_text(wording.advice)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}
