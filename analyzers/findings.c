#include "analyzers/findings.h"

#include "analyzers/process_times.h"
#include "analyzers/service.h"
#include "analyzers/thresholds.h"

static void notice_clear(void *notice)
{
    fact_unref(((struct notice *)notice)->fact);
}

GArray *notices_new(void)
{
    GArray *notices = g_array_new(false, false, sizeof(struct notice));
    g_array_set_clear_func(notices, notice_clear);
    return notices;
}

void notices_add(GArray *notices, uint32_t process_id, struct fact *fact)
{
    for (guint i = 0; i < notices->len; i++) {
        if (fact_equal(g_array_index(notices, struct notice, i).fact, fact)) {
            fact_unref(fact);
            return;
        }
    }
    g_array_append_vals(notices, &(struct notice){fact, process_id}, 1);
}

struct findings *findings_new(uint32_t process_id)
{
    struct findings *findings = g_new(struct findings, 1);
    *findings = (struct findings){process_id, g_array_new(false, false, sizeof(struct finding)),
                                  notices_new(), notices_new()};
    g_array_set_clear_func(findings->list, (GDestroyNotify)finding_clear);
    return findings;
}

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    g_array_unref(findings->list);
    g_array_unref(findings->examined);
    g_array_unref(findings->unexamined);
    g_free(findings);
}

static int compare_worst(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->waiting_ns != b->waiting_ns)
        return a->waiting_ns < b->waiting_ns ? 1 : -1;
    return (a->cost_ns < b->cost_ns) - (a->cost_ns > b->cost_ns);
}

void findings_rank(struct findings *findings)
{
    g_array_sort(findings->list, compare_worst);
}

void findings_add(struct findings *findings, const struct finding *finding)
{
    guint place = findings->list->len;
    while (place > 0 &&
           compare_worst(&g_array_index(findings->list, struct finding, place - 1), finding) > 0)
        place--;
    struct finding whole = *finding;
    whole.process_id = whole.process_id ? whole.process_id : findings->process_id;
    if (!whole.process_ids)
        whole.process_ids =
            g_array_append_vals(g_array_new(false, false, sizeof(uint32_t)), &whole.process_id, 1);
    g_array_insert_val(findings->list, place, whole);
}

void findings_examined(struct findings *findings, const char *code)
{
    notices_add(findings->examined, findings->process_id, FACT(code));
}

void findings_unexamined(struct findings *findings, struct fact *fact)
{
    notices_add(findings->unexamined, findings->process_id, fact);
}

double gap_share(const GArray *wanted, const GArray *covered)
{
    g_autoptr(GArray) missed = spans_subtract(wanted, covered);
    double share = (double)spans_length(missed) / (double)MAX(spans_length(wanted), 1);
    bool is_gap = 1 - share < CONDITION_COVERED_SHARE ||
                  (share >= GAP_SHARE && spans_length(missed) >= GAP_NS);
    return is_gap ? share : 0;
}

void findings_gap(struct findings *findings, const char *code, const struct analysis *analysis,
                  const GArray *covered)
{
    const struct recording *recording = analysis->recording;
    if (recording->header.start_ns == NONE || !analysis->process_id ||
        service_is_brief_helper(analysis))
        return;
    g_autoptr(GArray) wanted = spans_new();
    for (guint i = 0; i < analysis->processes->len; i++) {
        g_autoptr(GArray) life = detail_in(recording, analysis_span(analysis_process(analysis, i)));
        g_array_append_vals(wanted, life->data, life->len);
    }
    spans_unite(wanted);
    double share = gap_share(wanted, covered);
    if (share > 0)
        notices_add(findings->unexamined, analysis->process_id,
                    FACT(code, figure_measure("share", UNIT_SHARE, share)));
}

struct finding finding_copy(const struct finding *finding)
{
    struct finding copy = *finding;
    copy.fact = fact_ref(finding->fact);
    copy.felt = fact_ref(finding->felt);
    copy.process_ids = g_array_copy(finding->process_ids);
    return copy;
}

void finding_clear(struct finding *finding)
{
    g_clear_pointer(&finding->fact, fact_unref);
    g_clear_pointer(&finding->felt, fact_unref);
    g_clear_pointer(&finding->process_ids, g_array_unref);
}

static bool is_worse(const struct finding *a, const struct finding *b)
{
    const struct fact_figure *a_longest = fact_find(a->fact, "longest_ns"),
                             *b_longest = fact_find(b->fact, "longest_ns");
    return figure_is_known(a_longest) && figure_is_known(b_longest)
               ? a_longest->integer > b_longest->integer
               : a->cost_ns > b->cost_ns;
}

void finding_merge(struct finding *into, const struct finding *other)
{
    const struct finding *lead = is_worse(other, into) ? other : into;
    struct finding merged = *lead;
    merged.fact = fact_sum(lead->fact, lead == into ? other->fact : into->fact);
    merged.process_ids = g_steal_pointer(&into->process_ids);
    merged.evidence = MAX(into->evidence, other->evidence);
    merged.cost_ns = into->cost_ns;
    for (guint i = 0; i < other->process_ids->len; i++) {
        uint32_t id = g_array_index(other->process_ids, uint32_t, i);
        if (!ids_contain(merged.process_ids, id))
            g_array_append_val(merged.process_ids, id);
    }
    finding_clear(into);
    *into = merged;
}

char *finding_kind(const struct finding *finding)
{
    return g_strndup(finding->fact->code, strcspn(finding->fact->code, "."));
}
