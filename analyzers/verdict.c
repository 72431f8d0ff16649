// Runs each finder on the subject that its catalog row names, merges the like findings of a pool's
// workers, and ranks them: by the time for which they kept requests waiting, and then by the wall
// time lost. In that, threads' time counts in proportion to how many ran side by side.
#include "analyzers/verdict.h"

#include "analyzers/catalog.h"
#include "analyzers/spikes/spike_findings.h"
#include "analyzers/timeline/timeline.h"

// A finding, and those like it so far.
struct merged {
    struct finding finding;
    const struct analysis *pool;
    int64_t summed_cost_ns, summed_life_ns;
    struct span lives; // from the first of their processes to the last
};

struct gathering {
    struct service *service;
    struct findings *verdict;
    GArray *merged;     // struct merged, of the finder in hand
    GHashTable *topics; // struct speakers, by the topic that they have spoken of
};

static size_t topic_length(const struct fact *fact)
{
    return strcspn(fact->code, ".");
}

static bool have_one_topic(const struct fact *a, const struct fact *b)
{
    return topic_length(a) == topic_length(b) && strncmp(a->code, b->code, topic_length(a)) == 0;
}

static bool are_alike(const struct finding *a, const struct finding *b)
{
    return a->likeness == b->likeness &&
           (a->likeness
                ? have_one_topic(a->fact, b->fact) && !ids_contain(a->process_ids, b->process_id)
                : g_str_equal(a->fact->code, b->fact->code));
}

static void add_finding(struct gathering *gathering, const struct finding *finding)
{
    const struct analysis *process =
        analysis_find(gathering->service->subject, finding->process_id);
    struct span life = analysis_span(process);
    for (guint i = 0; i < gathering->merged->len; i++) {
        struct merged *like = &g_array_index(gathering->merged, struct merged, i);
        if (like->pool != process->pool || !are_alike(&like->finding, finding))
            continue;
        finding_merge(&like->finding, finding);
        like->summed_cost_ns += finding->cost_ns;
        like->summed_life_ns += span_length(life);
        like->lives = span_hull(like->lives, life);
        like->finding.cost_ns = MAX(like->finding.cost_ns, finding->cost_ns);
        return;
    }
    struct merged first = {finding_copy(finding), process->pool, finding->cost_ns,
                           span_length(life), life};
    g_array_append_val(gathering->merged, first);
}

// Costs are wall time. They add up for processes that ran in turn, and not for those side by side.
static void close_findings(struct gathering *gathering)
{
    for (guint i = 0; i < gathering->merged->len; i++) {
        struct merged *merged = &g_array_index(gathering->merged, struct merged, i);
        double abreast =
            (double)merged->summed_life_ns / (double)MAX(span_length(merged->lives), 1);
        merged->finding.cost_ns = MAX(merged->finding.cost_ns,
                                      (int64_t)((double)merged->summed_cost_ns / MAX(abreast, 1)));
        findings_add(gathering->verdict, &merged->finding);
    }
    g_array_set_size(gathering->merged, 0);
}

// The first to speak of a topic answers for it, even if only to say that it was not examined.
static struct speakers *speakers_on(struct gathering *gathering, const struct fact *fact,
                                    const struct analysis *speaker)
{
    g_autofree char *topic = g_strndup(fact->code, topic_length(fact));
    struct speakers *speakers = g_hash_table_lookup(gathering->topics, topic);
    if (!speakers)
        g_hash_table_insert(gathering->topics, g_steal_pointer(&topic),
                            speakers = g_memdup2(&(struct speakers){speaker}, sizeof *speakers));
    return speakers;
}

static void add_notice(GArray *notices, const struct notice *notice)
{
    for (guint i = 0; i < notices->len; i++)
        if (g_str_equal(g_array_index(notices, struct notice, i).fact->code, notice->fact->code))
            return;
    notices_add(notices, notice->process_id, fact_ref(notice->fact));
}

static void add_scope(struct gathering *gathering, const struct analysis *analysis,
                      const struct findings *own)
{
    for (guint i = 0; i < own->unexamined->len; i++) {
        const struct notice *notice = &g_array_index(own->unexamined, struct notice, i);
        struct speakers *speakers = speakers_on(gathering, notice->fact, analysis);
        if (speakers->first == analysis || !speakers_cover(speakers, analysis))
            add_notice(gathering->verdict->unexamined, notice);
    }
    for (guint i = 0; i < own->examined->len; i++) {
        const struct notice *notice = &g_array_index(own->examined, struct notice, i);
        speakers_on(gathering, notice->fact, analysis);
        add_notice(gathering->verdict->examined, notice);
    }
}

static GPtrArray *subjects_of(const struct service *service, enum finder_subject subject)
{
    if (subject == EACH_PAUSER)
        return service_pausers(service->subject);
    GPtrArray *subjects = g_ptr_array_new();
    if (subject == WHOLE_SERVICE)
        g_ptr_array_add(subjects, service->subject);
    else
        g_ptr_array_extend(subjects,
                           subject == EACH_POOL ? service->pools : service->subject->processes,
                           NULL, NULL);
    speakers_sort(subjects);
    return subjects;
}

static void run_finder(struct gathering *gathering, const struct entry *entry)
{
    g_autoptr(GPtrArray) subjects = subjects_of(gathering->service, entry->subject);
    for (guint i = 0; i < subjects->len; i++) {
        struct analysis *analysis = subjects->pdata[i];
        g_autoptr(Findings) own = findings_new(analysis->process_id);
        entry->find(analysis, own);
        for (guint n = 0; n < own->list->len; n++)
            add_finding(gathering, &g_array_index(own->list, struct finding, n));
        add_scope(gathering, analysis, own);
    }
    close_findings(gathering);
}

static void *verdict_run(struct analysis *subject)
{
    g_autoptr(GArray) merged = g_array_new(false, false, sizeof(struct merged));
    g_autoptr(GHashTable) topics = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct gathering gathering = {subject->service, findings_new(subject->process_id), merged,
                                  topics};
    for (const struct entry *entry = catalog_findings; entry->code; entry++)
        if (entry->find)
            run_finder(&gathering, entry);
    spikes_find(subject, gathering.verdict);
    return gathering.verdict;
}

const struct findings *verdict_of(struct service *service)
{
    static const struct analyzer analyzer = {verdict_run, (GDestroyNotify)findings_free};
    return analysis_result(service->subject, &analyzer);
}

struct analysis *verdict_leader(struct service *service)
{
    const GArray *list = verdict_of(service)->list;
    return analysis_find(service->subject, list->len
                                               ? g_array_index(list, struct finding, 0).process_id
                                               : service->subject->process_id);
}

struct analysis *verdict_leader_in_pauses(struct service *service)
{
    struct analysis *leader = verdict_leader(service);
    const GArray *list = verdict_of(service)->list;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    g_autoptr(GPtrArray) pausers = service_pausers(service->subject);
    g_ptr_array_add(candidates, leader);
    for (guint i = 0; i < list->len; i++)
        g_ptr_array_add(
            candidates,
            analysis_find(service->subject, g_array_index(list, struct finding, i).process_id));
    g_ptr_array_extend(candidates, pausers, NULL, NULL);
    // One that paused says more than one that was only watched.
    for (guint i = 0; i < candidates->len; i++)
        if (timeline_of(candidates->pdata[i])->stops->len > 0)
            return candidates->pdata[i];
    for (guint i = 0; i < candidates->len; i++)
        if (timeline_knows_pauses(timeline_of(candidates->pdata[i])))
            return candidates->pdata[i];
    return leader;
}
