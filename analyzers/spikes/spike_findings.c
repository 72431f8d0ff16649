#include "analyzers/spikes/spike_findings.h"

#include "analyzers/spikes/meanwhile.h"
#include "analyzers/spikes/phrases.h"
#include "analyzers/spikes/requests.h"
#include "analyzers/spikes/spikes.h"
#include "analyzers/spikes/steady.h"
#include "analyzers/spikes/tellers.h"
#include "analyzers/thresholds.h"

#include <math.h>

// Past so many causes, the spikes of further ones are only listed.
enum { MOST_CAUSES = 64 };

// Lack of CPU is mentioned beside another cause at this share.
#define TOLD_SHARE 0.2

// The spikes that have one cause, or that one other finding tells of.
struct group {
    struct finding *teller;   // NULL if there is none
    struct finding *convoy;   // of the lock, if their paths tell of them better; else NULL
    GPtrArray *spikes;        // const struct spike, longest first
    const struct blame *best; // the one that tells most
    int64_t requests, waiting_ns;
};

static void group_clear(void *group)
{
    g_ptr_array_unref(((struct group *)group)->spikes);
}

// NULL if there is none, and no room for it.
static struct group *group_for(GArray *groups, const struct recording *recording,
                               struct finding *teller, const struct blame *blame)
{
    for (guint i = 0; i < groups->len; i++) {
        struct group *group = &g_array_index(groups, struct group, i);
        if (group->teller == teller && (teller || blames_read_alike(recording, group->best, blame)))
            return group;
    }
    if (!teller && groups->len >= MOST_CAUSES)
        return NULL;
    g_array_append_vals(groups, &(struct group){teller, NULL, g_ptr_array_new(), blame, NONE}, 1);
    return &g_array_index(groups, struct group, groups->len - 1);
}

static void add_spike(struct group *group, const struct spike *spike)
{
    const struct blame *blame = spike->blame;
    g_ptr_array_add(group->spikes, (void *)spike);
    if (blame->holder.thread_id && !group->best->holder.thread_id)
        group->best = blame;
    if (spike->requests != NONE)
        group->requests = MAX(group->requests, 0) + spike->requests;
    group->waiting_ns += spike->requests > 0 ? spike->waiting_ns : 0;
}

static const struct spike *spike_at(const struct group *group, guint i)
{
    return group->spikes->pdata[i];
}

static int64_t total_ns(const struct group *group)
{
    g_autoptr(GArray) spans = spans_new();
    for (guint i = 0; i < group->spikes->len; i++) {
        struct span span = spike_span(spike_at(group, i));
        g_array_append_val(spans, span);
    }
    spans_unite(spans);
    return spans_length(spans);
}

// Any shared machine now and then keeps a CPU or a disk for a few time slices, from a program or
// from whoever it waits for, and no operator can act on that. It matters once it is long, or so
// common that it moves the p99. What the program itself did will happen again, so once is enough.
static bool matters(struct analysis *analysis, const struct group *group)
{
    const struct spike *worst = spike_at(group, 0);
    const struct hold *root = blame_root(worst->blame);
    bool is_its_own = root->kind == HOLD_CODE || root->kind == HOLD_TIMER ||
                      root->kind == HOLD_CHILD || root->kind == HOLD_TASK || root->kind > HOLD_CPU;
    return (is_its_own && group->requests != 0 && root->ns >= SPIKE_LEAST_NS) ||
           span_length(spike_span(worst)) >= NOTICEABLE_NS ||
           total_ns(group) >= MAX(COMMON_STALL_FINDING_NS,
                                  TAIL_SHARE * spans_length(spikes_of(analysis)->covered));
}

// How much work was kept waiting: in `count` spikes, or steadily if that is NONE.
struct extent {
    int64_t count, requests, total_ns;
    struct span worst;
    bool began_before, goes_on;
};

#define EXTENT_FIGURES(extent)                                                                     \
    figure_count("count", (extent).count), figure_count("requests", (extent).requests),            \
        figure_total("total_ns", (extent).total_ns),                                               \
        figure_duration("longest_ns", span_length((extent).worst)),                                \
        figure_instant("longest_start_ns", (extent).worst.start_ns),                               \
        figure_flag("began_before", (extent).began_before),                                        \
        figure_flag("goes_on", (extent).goes_on)

static struct extent extent_of(const struct group *group)
{
    const struct spike *worst = spike_at(group, 0);
    return (struct extent){group->spikes->len, group->requests,     total_ns(group),
                           spike_span(worst),  worst->began_before, worst->goes_on};
}

static const char *code_of(const struct blame *blame, unsigned crew)
{
    static const char *const codes[HOLD_KIND_COUNT] = {
        [HOLD_UNKNOWN] = "blocked.unknown", [HOLD_CODE] = "blocked.code",
        [HOLD_DISK] = "blocked.disk",       [HOLD_PIPE] = "blocked.pipe",
        [HOLD_PEER] = "blocked.peer",       [HOLD_CLIENT] = "blocked.client",
        [HOLD_CHILD] = "blocked.child",     [HOLD_TIMER] = "blocked.timer",
        [HOLD_LOCK] = "blocked.lock",       [HOLD_KERNEL_LOCK] = "blocked.kernel-lock",
        [HOLD_CPU] = "runqueue.spike",      [HOLD_QUOTA] = "throttle.spike",
        [HOLD_PAUSE] = "pause.spike",       [HOLD_FREEZE] = "frozen.spike",
    };
    enum hold_kind kind = blame->own.kind;
    return crew > 1 && kind != HOLD_LOCK && kind != HOLD_KERNEL_LOCK ? "blocked.pool" : codes[kind];
}

// The task that had the CPU may differ from spike to spike.
static const char *leading_rival(const struct group *group)
{
    g_autoptr(Tally) names = tally_new();
    for (guint i = 0; i < group->spikes->len; i++) {
        const struct hold *hold = &spike_at(group, i)->blame->own;
        if (hold->other)
            tally_add(names, g_quark_from_string(hold->other), hold->ns);
    }
    g_autoptr(GArray) shares = tally_shares(names);
    return shares->len ? g_quark_to_string(g_array_index(shares, struct share, 0).id) : NULL;
}

// Waits at one place are a group even if only some show their cause. It is unknown if most do not.
static const struct blame *typical_blame(const struct group *group)
{
    const struct blame *unknown = NULL;
    int64_t lead_ns = 0;
    for (guint i = 0; i < group->spikes->len; i++) {
        const struct spike *spike = spike_at(group, i);
        bool is_unknown = spike->blame->own.kind == HOLD_UNKNOWN;
        lead_ns += (is_unknown ? 1 : -1) * span_length(spike_span(spike));
        unknown = is_unknown && !unknown ? spike->blame : unknown;
    }
    return lead_ns > 0 ? unknown : group->best;
}

static struct finding finding_of(struct analysis *analysis, const struct blame *blame,
                                 struct extent extent, unsigned threads, unsigned crew)
{
    const struct thread *thread = &analysis->recording->threads[blame->own.thread_id];
    const struct latency *usual = extent.count == NONE ? &requests_of(analysis)->latency : NULL;
    uint32_t waiter_id = phrase_stack(analysis, &blame->own);
    struct fact *fact =
        FACT(code_of(blame, crew), EXTENT_FIGURES(extent),
             figure_measure("steady_share", UNIT_SHARE,
                            usual ? (double)extent.requests / (double)MAX(usual->count, 1) : NAN),
             figure_duration("steady_ns", usual ? STEADY_LEAST_NS : NONE),
             figure_duration("p50_ns", usual ? usual->p50_ns : NONE),
             figure_flag("of_tasks", blame->own.is_of_task),
             figure_integer("threads", threads && !blame->own.is_of_task ? threads : NONE),
             figure_integer("pool_size", crew > 1 ? crew : NONE),
             figure_integer("tid", thread->tid), figure_text("thread", thread->name),
             figure_text("on", blame->own.on), figure_stack("waiter", waiter_id),
             figure_measure("runnable_share", UNIT_SHARE,
                            blame->denied_share >= TOLD_SHARE ? blame->denied_share : NAN),
             figure_facts("meanwhile", facts_of_one(blame->own.kind == HOLD_UNKNOWN
                                                        ? meanwhile(analysis, blame, extent.worst)
                                                        : NULL)),
             figure_facts("cause", facts_of_one(phrase_of_hold(analysis, &blame->own))),
             figure_facts("holder", facts_of_one(phrase_of_holder(analysis, blame))));
    const struct hold *root = blame_root(blame);
    uint32_t stack_id = phrase_stack(analysis, root);
    return (struct finding){fact,
                            .thread_id = !root->is_of_task && (root != &blame->own || threads == 1)
                                             ? root->thread_id
                                             : 0,
                            .cost_ns = extent.total_ns, .worst = extent.worst,
                            .stack_id = stack_id ? stack_id : waiter_id};
}

static struct finding finding_of_spikes(struct analysis *analysis, const struct group *group)
{
    g_autoptr(Tally) processes = tally_new();
    enum evidence evidence = EVIDENCE_EXACT;
    unsigned threads = 0, crew = 0;
    for (guint i = 0; i < group->spikes->len; i++) {
        const struct spike *spike = spike_at(group, i);
        tally_add(processes, spike->process_id, spike->waiting_ns);
        evidence = MAX(evidence, spike->dated_by);
        threads = MAX(threads, spike->threads->len);
        for (guint n = 0; n < spike->threads->len; n++) {
            uint32_t id =
                analysis->recording->threads[g_array_index(spike->threads, uint32_t, n)].process_id;
            if (analysis_find(analysis, id))
                tally_add(processes, id, 1);
        }
        crew = MAX(crew, spike->blame->crew);
    }
    struct blame blame = *typical_blame(group);
    if (blame.own.kind == HOLD_CPU)
        blame.own.other = leading_rival(group);
    struct finding finding = finding_of(analysis, &blame, extent_of(group), threads,
                                        blame.own.kind == HOLD_UNKNOWN ? 0 : crew);
    g_autoptr(GArray) shares = tally_shares(processes);
    finding.process_ids = g_array_new(false, false, sizeof(uint32_t));
    for (guint i = 0; i < shares->len; i++)
        g_array_append_val(finding.process_ids, g_array_index(shares, struct share, i).id);
    finding.process_id = spike_at(group, 0)->process_id;
    finding.evidence = evidence;
    finding.waiting_ns = group->waiting_ns;
    return finding;
}

static struct finding finding_of_steady(struct analysis *analysis, const struct steady *steady)
{
    struct extent extent = {NONE, steady->count, steady->total_ns, steady->worst};
    struct finding finding = finding_of(analysis, &steady->blame, extent, 0, steady->blame.crew);
    finding.process_id = steady->process_id;
    finding.evidence = EVIDENCE_SAMPLED;
    finding.waiting_ns = steady->waiting_ns;
    return finding;
}

static void say_what_was_examined(struct analysis *analysis, struct findings *verdict)
{
    const struct spikes *spikes = spikes_of(analysis);
    if (requests_of(analysis)) {
        findings_examined(verdict, "requests");
        findings_gap(verdict, "requests.partly", analysis, requests_of(analysis)->covered);
    }
    int64_t count = 0, longest_ns = 0;
    for (guint i = 0; i < spikes->other_requests->len; i++) {
        const struct delay *delay = spikes->other_requests->pdata[i];
        count += delay->stands_out;
        longest_ns = MAX(longest_ns, delay->stands_out ? span_length(delay->span) : 0);
    }
    if (count > 0)
        findings_unexamined(verdict, FACT("held-requests", figure_count("count", count),
                                          figure_duration("longest_ns", longest_ns)));
}

static GArray *groups_of(struct analysis *subject, const struct findings *verdict)
{
    g_autoptr(GPtrArray) longest = spikes_longest(subject, SIZE_MAX);
    GArray *groups = g_array_new(false, false, sizeof(struct group));
    g_array_set_clear_func(groups, group_clear);
    for (guint i = 0; i < longest->len; i++) {
        const struct spike *spike = longest->pdata[i];
        struct finding *teller = teller_of(subject, verdict, spike->blame, spike_span(spike));
        // A convoy is a queue. One long hold is another fault, even of the same lock.
        bool is_apart = teller && g_str_has_prefix(teller->fact->code, "convoy") &&
                        spike->requests > 0 && spike->blame->is_one_hold;
        struct group *group =
            group_for(groups, subject->recording, is_apart ? NULL : teller, spike->blame);
        if (!group)
            continue;
        add_spike(group, spike);
        group->convoy = is_apart && !group->convoy ? teller : group->convoy;
    }
    return groups;
}

// Where steady waiting has spikes too, they are its worst moments, and tell of it.
static bool is_told(const struct recording *recording, const GArray *groups,
                    const struct steady *steady, struct group **by)
{
    for (guint i = 0; i < groups->len; i++) {
        *by = &g_array_index(groups, struct group, i);
        if (blames_agree(recording, (*by)->best, &steady->blame))
            return true;
    }
    return false;
}

// NULL unless the teller names another, or none.
static const char *untold_rival(const struct group *group)
{
    const struct fact_figure *told = fact_find(group->teller->fact, "rival");
    const char *rival = told ? leading_rival(group) : NULL;
    return rival && g_strcmp0(rival, told->text) != 0 ? rival : NULL;
}

// Moves the spikes of `queue` in which the same holder was seen at the same work.
static void take_like_spikes(const struct recording *recording, struct group *holds,
                             struct group *queue)
{
    g_autoptr(GPtrArray) spikes = queue->spikes;
    *queue = (struct group){queue->teller, NULL, g_ptr_array_new(), queue->best, NONE};
    for (guint i = 0; i < spikes->len; i++) {
        const struct blame *blame = ((const struct spike *)spikes->pdata[i])->blame;
        bool is_like =
            blame_root(blame) == &blame->holder && blames_agree(recording, holds->best, blame);
        queue->best = !is_like && queue->spikes->len == 0 ? blame : queue->best;
        add_spike(is_like ? holds : queue, spikes->pdata[i]);
    }
    g_ptr_array_sort(holds->spikes, spikes_compare_longest);
}

// A convoy that is mostly a few long holds says nothing that their paths do not.
static void drop_mere_holds(struct analysis *subject, GArray *groups)
{
    struct group *all = (struct group *)groups->data;
    for (struct group *holds = all; groups->len && holds < all + groups->len; holds++) {
        if (!holds->convoy || !holds->convoy->fact || !matters(subject, holds) ||
            2 * holds->waiting_ns <= fact_find(holds->convoy->fact, "wasted_ns")->integer)
            continue;
        finding_clear(holds->convoy);
        for (guint i = 0; i < groups->len; i++)
            if (all[i].teller == holds->convoy)
                take_like_spikes(subject->recording, holds, &all[i]);
    }
}

static bool is_on_the_gil(const struct fact *fact)
{
    const struct fact_figure *lock = fact_find(fact, "lock");
    return g_str_has_prefix(fact->code, "convoy") && lock &&
           g_strcmp0(lock->text, LOCK_NAME_GIL) == 0;
}

// Every program waits for CPUs and takes page faults, and one in Python for the GIL. These findings
// infer that it was felt. Where requests show that it was not, the first two stand only if it took
// most of the time that threads wanted to run, in all or in a burst.
static void acquit_unfelt(struct analysis *subject, struct findings *verdict, const GArray *groups)
{
    const struct requests *requests = requests_of(subject);
    for (guint i = 0; requests && i < verdict->list->len; i++) {
        struct finding *finding = &g_array_index(verdict->list, struct finding, i);
        if (!finding->fact)
            continue;
        bool is_gil = is_on_the_gil(finding->fact);
        if (!is_gil &&
            !g_strv_contains((const char *[]){"runqueue", "fault", NULL}, finding->fact->code))
            continue;
        const struct fact_figure *burst = fact_find(finding->fact, "burst_share");
        bool stands =
            (!is_gil && 2 * figure_real(fact_find(finding->fact, "share")) > 1) ||
            (burst && figure_real(burst) >= STALL_BURST_SHARE) ||
            finding->waiting_ns >=
                MAX(STEADY_LEAST_COUNT, TAIL_SHARE * requests->latency.count) * STEADY_LEAST_NS;
        for (guint n = 0; n < groups->len; n++) {
            const struct group *group = &g_array_index(groups, struct group, n);
            stands |= group->teller == finding && matters(subject, group);
        }
        if (!stands)
            finding_clear(finding);
    }
}

void spikes_find(struct analysis *subject, struct findings *verdict)
{
    say_what_was_examined(subject, verdict);
    g_autoptr(GArray) groups = groups_of(subject, verdict);
    g_autoptr(GArray) made = g_array_new(false, false, sizeof(struct finding));
    struct steady steady;
    struct group *telling = NULL;
    if (steady_find(subject, verdict, &steady)) {
        if (is_told(subject->recording, groups, &steady, &telling)) {
            telling->waiting_ns += steady.waiting_ns;
        } else {
            struct finding finding = finding_of_steady(subject, &steady);
            g_array_append_val(made, finding);
            telling = NULL;
        }
    }
    drop_mere_holds(subject, groups);
    for (guint i = 0; i < groups->len; i++) {
        const struct group *group = &g_array_index(groups, struct group, i);
        if (group->teller && group->teller->fact) {
            group->teller->waiting_ns += group->waiting_ns;
            struct extent extent = extent_of(group);
            if (group->requests > 0)
                group->teller->felt = FACT("spikes.kept", EXTENT_FIGURES(extent),
                                           figure_text("rival", untold_rival(group)));
        } else if (group->spikes->len && (group == telling || matters(subject, group))) {
            struct finding finding = finding_of_spikes(subject, group);
            g_array_append_val(made, finding);
        }
    }
    acquit_unfelt(subject, verdict, groups);
    // Only now may the findings move.
    for (guint i = verdict->list->len; i-- > 0;)
        if (!g_array_index(verdict->list, struct finding, i).fact)
            g_array_remove_index(verdict->list, i);
    for (guint i = 0; i < made->len; i++)
        findings_add(verdict, &g_array_index(made, struct finding, i));
    findings_rank(verdict);
}
