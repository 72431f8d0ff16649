#include "analyzers/overview.h"

#include "analyzers/memory/memory.h"
#include "analyzers/profile.h"
#include "analyzers/thresholds.h"
#include "analyzers/timeline/census.h"
#include "analyzers/unnamed.h"
#include "schema/holdback.h"

#include <math.h>

// Sources are switched on one after another, so none covers all of a process's life. This share
// passes for all of it.
#define SAMPLED_THROUGHOUT_SHARE 0.95

static void warn(struct overview *overview, struct fact *fact)
{
    notices_add(overview->warnings, 0, fact);
}

// A fact for each name whose bit is set.
static GPtrArray *name_facts(const char *const *names, uint32_t bits)
{
    GPtrArray *facts = facts_new();
    for (int i = 0; names[i]; i++)
        if (bits >> i & 1)
            g_ptr_array_add(facts, FACT("name", figure_text("name", names[i])));
    return facts;
}

static void warn_of_losses(struct overview *overview, const struct recording *recording)
{
    g_autoptr(GArray) gaps = spans_new();
    uint32_t sources = 0;
    for (size_t i = 0; i < recording->loss_count; i++) {
        const struct loss *loss = &recording->losses[i];
        struct span gap = span_clip((struct span){loss->start_ns, loss->end_ns}, recording->range);
        if (gap.end_ns < gap.start_ns)
            continue;
        overview->lost += MAX(loss->count, 0);
        sources |= UINT32_C(1) << loss->source;
        g_array_append_val(gaps, gap);
    }
    if (!sources)
        return;
    spans_unite(gaps);
    warn(overview,
         FACT("lost-records", figure_count("count", overview->lost ? overview->lost : NONE),
              figure_facts("sources", name_facts(source_names, sources)),
              figure_total("total_ns", spans_length(gaps))));
}

// The sampling clock runs on while a hypervisor has the CPU, and the kernel's account does not.
static const char *why_oversampled(struct analysis *analysis, int64_t excess_ns)
{
    return 2 * memory_stolen_ns(analysis, analysis->recording->range) >= excess_ns
               ? "oversampled.steal"
               : "oversampled";
}

static void warn_of_unsampled_time(struct overview *overview, struct analysis *analysis)
{
    const struct row_index *index = analysis->index;
    // Briefer processes were kept only if they had a sample, and so seem to have too many.
    int64_t least_ns = analysis_has_note(analysis, "tasks.brief") ? HOLDBACK_BRIEF_NS : 0;
    int64_t cpu_ns = 0, sampled_ns = 0;
    bool kernel = true;
    for (guint i = 0; i < overview->processes->len; i++) {
        struct process_time time = g_array_index(overview->processes, struct process_time, i);
        const struct process *process = &index->recording->processes[time.process_id];
        if (process->end_ns != NONE && process->end_ns - process->start_ns < least_ns)
            continue;
        if (time.cpu_ns == NONE || !is_covered_throughout(index, time.process_id, SOURCE_SAMPLES,
                                                          SAMPLED_THROUGHOUT_SHARE))
            continue;
        cpu_ns += time.cpu_ns;
        sampled_ns += time.sampled_ns;
        kernel &= is_covered_throughout(index, time.process_id, SOURCE_KERNEL_SAMPLES,
                                        SAMPLED_THROUGHOUT_SHARE);
    }
    if (llabs(cpu_ns - sampled_ns) <= MAX(CPU_MISMATCH_NS, CPU_MISMATCH_SHARE * cpu_ns))
        return;
    const char *code = sampled_ns > cpu_ns ? why_oversampled(analysis, sampled_ns - cpu_ns)
                       : kernel            ? "undersampled"
                                           : "undersampled.kernel";
    warn(overview,
         FACT(code, figure_total("sampled_ns", sampled_ns), figure_total("cpu_ns", cpu_ns)));
}

static void warn_of_kinds_left_out(struct overview *overview, struct analysis *analysis)
{
    uint32_t left_out = 0, included = analysis->options.include;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (included & KIND_BIT(kind) && timeline_of(analysis)->known[kind].covered->len == 0)
            left_out |= KIND_BIT(kind);
    if (left_out)
        warn(overview, FACT(left_out == included ? "custom-curve.none" : "custom-curve",
                            figure_facts("kinds", name_facts(kind_names, left_out))));
}

static void *overview_run(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    struct overview *overview = g_new(struct overview, 1);
    *overview = (struct overview){
        .cpu_ns = NONE,
        .detail = detail_in(recording, recording->range),
        .processes = process_times_find(analysis->index, analysis->options.pid),
        .warnings = notices_new(),
    };
    g_autoptr(GHashTable) pids = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < overview->processes->len; i++) {
        struct process_time time = g_array_index(overview->processes, struct process_time, i);
        const int64_t *pid = &recording->processes[time.process_id].pid;
        overview->pid_count += *pid == NONE || g_hash_table_add(pids, (void *)pid);
        overview->sampled_ns += time.sampled_ns;
        if (time.cpu_ns != NONE)
            overview->cpu_ns = MAX(overview->cpu_ns, 0) + time.cpu_ns;
    }

    if (recording->header.complete != 1)
        warn(overview, FACT("incomplete"));
    warn_of_losses(overview, recording);
    warn_of_unsampled_time(overview, analysis);
    warn_of_kinds_left_out(overview, analysis);
    if (timeline_of(analysis)->pauses.sampled)
        warn(overview, FACT("sampled-pauses"));
    const struct cpu_profile *profile = cpu_profile_of(analysis);
    if (profile->cut >= MAX(CUT_STACKS_LEAST, CUT_STACKS_SHARE * profile->samples))
        warn(overview, FACT("cut-stacks", figure_share("share", profile->cut, profile->samples)));
    g_autoptr(GPtrArray) unnamed = unnamed_code(analysis);
    for (guint i = 0; i < unnamed->len; i++)
        warn(overview, fact_ref(unnamed->pdata[i]));
    return overview;
}

static void overview_free(void *result)
{
    struct overview *overview = result;
    g_array_unref(overview->detail);
    g_array_unref(overview->processes);
    g_array_unref(overview->warnings);
    g_free(overview);
}

const struct overview *overview_of(struct analysis *analysis)
{
    static const struct analyzer analyzer = {overview_run, overview_free};
    return analysis_result(analysis, &analyzer);
}

double overview_cost_share(struct analysis *analysis)
{
    const struct header *header = &analysis->recording->header;
    if (header->cost_ns != NONE && header->cost_base_ns > 0)
        return (double)header->cost_ns / header->cost_base_ns;
    int64_t processors = census_processors(analysis);
    if (header->cost_ns == NONE || processors == NONE || header->end_ns <= header->start_ns)
        return NAN;
    return (double)header->cost_ns / (header->end_ns - header->start_ns) / processors;
}
