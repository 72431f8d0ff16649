#include "analyzers/timeline/knowledge.h"

static struct knowledge of_source(const struct analysis *analysis, enum source source)
{
    struct knowledge knowledge = {0};
    knowledge.covered = row_index_covered(analysis->index, analysis->process_id, source,
                                          EVIDENCE_LOWER_BOUND, &knowledge.evidence);
    // A lower bound is the weakest evidence, and would hide that another part is sampled.
    enum evidence of_the_rest = knowledge.evidence;
    if (knowledge.evidence == EVIDENCE_LOWER_BOUND)
        g_array_unref(row_index_covered(analysis->index, analysis->process_id, source,
                                        EVIDENCE_SAMPLED, &of_the_rest));
    knowledge.sampled = of_the_rest == EVIDENCE_SAMPLED;
    return knowledge;
}

static struct knowledge of_either(const struct analysis *analysis, enum source a, enum source b)
{
    struct knowledge first = of_source(analysis, a), second = of_source(analysis, b);
    g_array_append_vals(first.covered, second.covered->data, second.covered->len);
    g_array_unref(second.covered);
    spans_unite(first.covered);
    return (struct knowledge){first.covered, MAX(first.evidence, second.evidence),
                              first.sampled || second.sampled};
}

static struct knowledge as_sampled(struct knowledge knowledge)
{
    return (struct knowledge){knowledge.covered, MAX(knowledge.evidence, EVIDENCE_SAMPLED), true};
}

// Whether `covered`, which it frees, holds all of `spans` but a tenth. Sources are switched on one
// after another, and a thread's last interval is never polled.
static bool covers_nearly(GArray *covered, const GArray *spans)
{
    g_autoptr(GArray) missed = spans_subtract(spans, covered);
    g_array_unref(covered);
    return spans_length(missed) <= spans_length(spans) / 10;
}

static struct span span_of(const struct coverage *row)
{
    return (struct span){row->start_ns, row->end_ns == NONE ? INT64_MAX : row->end_ns};
}

GArray *knowledge_totalled(const struct analysis *analysis)
{
    g_autoptr(GArray) rows =
        row_index_coverage(analysis->index, analysis->process_id, SOURCE_LONG_WAITS);
    GArray *spans = spans_new();
    for (guint i = 0; i < rows->len; i++) {
        const struct coverage *row = &g_array_index(rows, struct coverage, i);
        struct span span = span_clip(span_of(row), analysis_span(analysis));
        if (row->threshold_ns > 0)
            g_array_append_val(spans, span);
    }
    spans_unite(spans);
    return spans;
}

int64_t knowledge_threshold_ns(const struct analysis *analysis, struct span span)
{
    g_autoptr(GArray) rows =
        row_index_coverage(analysis->index, analysis->process_id, SOURCE_LONG_WAITS);
    int64_t threshold_ns = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct coverage *row = &g_array_index(rows, struct coverage, i);
        if (span_length(span_clip(span_of(row), span)) > 0)
            threshold_ns = MAX(threshold_ns, row->threshold_ns);
    }
    return MIN(threshold_ns, NS_PER_S); // only in a damaged file is it more
}

// Of whether threads ran or slept.
static struct knowledge of_schedule(const struct analysis *analysis)
{
    struct knowledge knowledge = of_either(analysis, SOURCE_SWITCHES, SOURCE_LONG_WAITS);
    return knowledge_threshold_ns(analysis, analysis_span(analysis)) > 0 ? as_sampled(knowledge)
                                                                         : knowledge;
}

static struct knowledge of_runqueue(const struct analysis *analysis)
{
    if (analysis_has(analysis, SOURCE_LONG_WAITS)) {
        struct knowledge knowledge = of_schedule(analysis);
        if (knowledge.sampled &&
            !covers_nearly(of_source(analysis, SOURCE_THREAD_TIMES).covered, knowledge.covered))
            knowledge.evidence = EVIDENCE_LOWER_BOUND;
        return knowledge;
    }
    struct knowledge knowledge = of_source(analysis, SOURCE_SWITCHES);
    if (covers_nearly(of_source(analysis, SOURCE_WAKEUPS).covered, knowledge.covered))
        return knowledge;
    if (!covers_nearly(of_either(analysis, SOURCE_WAKEUPS, SOURCE_THREAD_TIMES).covered,
                       knowledge.covered))
        knowledge.evidence = EVIDENCE_LOWER_BOUND;
    return as_sampled(knowledge);
}

// It takes a sleep's stack to tell that it is not at home.
static struct knowledge of_blocking(const struct analysis *analysis)
{
    struct knowledge knowledge = of_schedule(analysis);
    struct knowledge stacks = of_source(analysis, SOURCE_SWITCH_STACKS);
    if (!knowledge_narrow(&knowledge, &stacks))
        g_array_set_size(knowledge.covered, 0);
    g_array_unref(stacks.covered);
    return knowledge;
}

static struct knowledge of_throttle(const struct analysis *analysis)
{
    g_autoptr(GArray) polled = of_source(analysis, SOURCE_THROTTLE).covered;
    g_autoptr(GArray) scheduled = of_schedule(analysis).covered;
    return as_sampled((struct knowledge){spans_intersect(polled, scheduled)});
}

// An import may hold time of a kind for which it names no source.
static void admit_what_was_seen(struct knowledge all[KIND_COUNT], const struct analysis *analysis,
                                uint32_t seen)
{
    for (enum kind kind = KIND_STW + 1; kind < KIND_WORKING; kind++) {
        struct knowledge *known = &all[kind];
        if (!(seen & KIND_BIT(kind)) || known->covered->len > 0)
            continue;
        g_array_unref(known->covered);
        *known = as_sampled(of_source(analysis, SOURCE_SAMPLES));
        if (known->covered->len == 0) {
            struct span life = analysis_span(analysis);
            g_array_append_val(known->covered, life);
            *known = (struct knowledge){known->covered, EVIDENCE_LOGGED};
        }
    }
}

int64_t knowledge_period_ns(const struct analysis *analysis)
{
    g_autoptr(GArray) coverage =
        row_index_coverage(analysis->index, analysis->process_id, SOURCE_SAMPLES);
    int64_t period_ns = 0, samples = 0;
    for (guint i = 0; i < coverage->len; i++) {
        const struct coverage *row = &g_array_index(coverage, struct coverage, i);
        if (span_length(span_clip(span_of(row), analysis_span(analysis))) > 0)
            period_ns = MAX(period_ns, row->period_ns);
    }
    struct rows threads = analysis_threads(analysis);
    for (size_t i = 0; i < threads.count; i++)
        samples += (int64_t)analysis->index->threads[threads.at[i]].clock_samples.count;
    if (period_ns == 0 && samples > 0)
        return MAX(0, analysis->index->processes[analysis->process_id].sampled_ns / samples);
    return period_ns;
}

void knowledge_of_kinds(struct knowledge known[KIND_COUNT], const struct analysis *analysis,
                        uint32_t seen)
{
    known[KIND_STW] = of_source(analysis, SOURCE_PAUSES);
    known[KIND_FROZEN] = of_source(analysis, SOURCE_FREEZES);
    known[KIND_THROTTLE] = of_throttle(analysis);
    known[KIND_RUNQUEUE] = of_runqueue(analysis);
    known[KIND_FAULT] = as_sampled(of_source(analysis, SOURCE_KERNEL_SAMPLES));
    known[KIND_ASSIST] = of_source(analysis, SOURCE_ASSIST);
    known[KIND_SWEEP] = of_source(analysis, SOURCE_SWEEP);
    known[KIND_LOCAL_GC] = of_either(analysis, SOURCE_LOCAL_GC, SOURCE_THREAD_PAUSES);
    known[KIND_BACKGROUND] = of_source(analysis, SOURCE_BACKGROUND);
    known[KIND_SPIN] = as_sampled(of_source(analysis, SOURCE_LOCKS));
    known[KIND_LOCK] = as_sampled(of_source(analysis, SOURCE_LOCKS));
    known[KIND_BLOCKED] = of_blocking(analysis);
    known[KIND_WORKING] = of_schedule(analysis);
    known[KIND_IDLE] = of_schedule(analysis);
    admit_what_was_seen(known, analysis, seen);
}

struct knowledge knowledge_of_pauses(const struct analysis *analysis)
{
    return of_either(analysis, SOURCE_PAUSES, SOURCE_THREAD_PAUSES);
}

bool knowledge_narrow(struct knowledge *knowledge, const struct knowledge *input)
{
    if (input->covered->len == 0)
        return false;
    g_autoptr(GArray) before = knowledge->covered;
    knowledge->covered = spans_intersect(before ? before : input->covered, input->covered);
    knowledge->evidence = MAX(knowledge->evidence, input->evidence);
    knowledge->sampled |= input->sampled;
    return true;
}

void knowledge_append(struct knowledge *knowledge, const struct knowledge *input)
{
    if (input->covered->len == 0)
        return;
    g_array_append_vals(knowledge->covered, input->covered->data, input->covered->len);
    knowledge->evidence = MAX(knowledge->evidence, input->evidence);
    knowledge->sampled |= input->sampled;
}
