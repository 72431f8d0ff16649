#include "analyzers/findings.h"

struct findings *findings_new(void)
{
    struct findings *findings = g_new(struct findings, 1);
    *findings = (struct findings){
        .list = g_array_new(false, false, sizeof(struct finding)),
        .examined = g_ptr_array_new(),
        .unexamined = g_array_new(false, false, sizeof(struct unexamined)),
        .text = g_string_chunk_new(1024),
    };
    return findings;
}

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    g_array_unref(findings->list);
    g_ptr_array_unref(findings->examined);
    g_array_unref(findings->unexamined);
    g_string_chunk_free(findings->text);
    g_free(findings);
}

const char *findings_text(struct findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(findings->text, text);
}

void findings_add(struct findings *findings, const struct finding *finding)
{
    guint place = findings->list->len;
    while (place > 0 &&
           g_array_index(findings->list, struct finding, place - 1).cost_ns < finding->cost_ns)
        place--;
    g_array_insert_vals(findings->list, place, finding, 1);
}

void findings_examined(struct findings *findings, const char *what)
{
    g_ptr_array_add(findings->examined, (void *)what);
}

void findings_unexamined(struct findings *findings, const char *what, const char *why)
{
    g_array_append_vals(findings->unexamined, &(struct unexamined){what, why}, 1);
}

const char *findings_advice(const struct analysis *analysis, const char *topic,
                            const char *otherwise)
{
    const char *advice = recording_advice(analysis->recording, analysis->process_id, topic);
    return advice ? advice : otherwise;
}
