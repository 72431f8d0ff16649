#include "analyzers/convoys/convoys.h"
#include "analyzers/ranges.h"
#include "analyzers/tally.h"
#include "tools/render/captions.h"
#include "tools/sections.h"

#include <math.h>

#define CROWD_POINTS 40
#define SHOWN_STACKS 3

static json_t *value_times(const struct analysis *analysis, const GArray *times)
{
    g_autoptr(Tally) stacks = lock_times_blame(times);
    g_autoptr(GArray) shares = tally_shares(stacks);
    // The kernel's frames would split one wait or hold into many.
    g_autoptr(Tally) user_stacks = tally_new();
    for (guint i = 0; i < shares->len; i++) {
        struct share share = g_array_index(shares, struct share, i);
        tally_add(user_stacks, stack_in_user_space(analysis->recording, share.id), share.ns);
    }
    g_autoptr(GArray) merged = tally_stacks(user_stacks, analysis->recording);
    return value_stack_shares(analysis, merged);
}

static int compare_waste(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;
    return (a->wasted_ns < b->wasted_ns) - (a->wasted_ns > b->wasted_ns);
}

static json_t *value_episodes(const struct analysis *analysis, const struct convoy *convoy)
{
    g_autoptr(GArray) episodes = g_array_copy(convoy->episodes);
    g_array_sort(episodes, compare_waste);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, episodes->len); i++) {
        const struct episode *episode = &g_array_index(episodes, struct episode, i);
        json_array_append_new(
            list, json_pack("{so so so si}", "start_ns", value_integer(episode->start_ns), "end_ns",
                            value_integer(episode->end_ns), "wasted_ns",
                            value_integer(episode->wasted_ns), "threads", (int)episode->threads));
    }
    return list;
}

// How many threads waited, on average, in each of some equal steps of the whole range.
static json_t *value_crowd(struct span span, const GArray *waits)
{
    int64_t step_ns = span_length(span) / CROWD_POINTS + 1, waited_ns[CROWD_POINTS] = {0};
    for (guint i = 0; i < waits->len; i++) {
        const struct lock_time *wait = &g_array_index(waits, struct lock_time, i);
        struct span part = span_clip((struct span){wait->start_ns, wait->end_ns}, span);
        if (span_length(part) == 0) // another process's, outside the life of the one picked
            continue;
        part = (struct span){part.start_ns - span.start_ns, part.end_ns - span.start_ns};
        for (int64_t n = part.start_ns / step_ns; n * step_ns < part.end_ns; n++)
            waited_ns[n] +=
                span_length(span_clip(part, (struct span){n * step_ns, (n + 1) * step_ns})) *
                (1 + wait->others);
    }
    json_t *threads = json_array();
    for (size_t n = 0; n < CROWD_POINTS; n++)
        json_array_append_new(threads, value_real(round(1000.0 * waited_ns[n] / step_ns) / 1000));
    return json_pack("{so so so}", "start_ns", value_integer(span.start_ns), "step_ns",
                     value_integer(step_ns), "threads", threads);
}

// Single waits can be told apart only where there is a stack for each sleep.
static json_t *value_waits(const struct analysis *analysis, const struct convoy *convoy)
{
    g_autoptr(GArray) exact = analysis_covered(analysis->all, SOURCE_SWITCH_STACKS, EVIDENCE_EXACT);
    const GArray *scheduled = timeline_of(analysis->all)->known[KIND_WORKING].covered;
    g_autoptr(GArray) lengths = g_array_new(false, false, sizeof(int64_t));
    bool is_whole = !timeline_of(analysis->all)->known[KIND_WORKING].sampled;
    for (guint i = 0; i < convoy->waits->len; i++) {
        const struct lock_time *wait = &g_array_index(convoy->waits, struct lock_time, i);
        if (wait->activity != ACTIVITY_ASLEEP)
            continue;
        is_whole &= ranges_contain(exact, wait->start_ns);
        if (!wait->estimated && ranges_contain(scheduled, wait->start_ns))
            g_array_append_vals(lengths, &(int64_t){wait->end_ns - wait->start_ns}, 1);
    }
    if (lengths->len == 0 || convoy->is_of_tasks)
        return json_null();
    g_array_sort(lengths, time_compare);
    const int64_t *sorted = (const int64_t *)lengths->data;
    size_t count = lengths->len;
    return json_pack("{ss so so so so}", "evidence",
                     evidence_names[is_whole ? EVIDENCE_EXACT : EVIDENCE_LOWER_BOUND], "count",
                     value_integer((int64_t)count), "p50_ns",
                     value_integer(sorted[(count - 1) / 2]), "p99_ns",
                     value_integer(sorted[(count * 99 + 99) / 100 - 1]), "max_ns",
                     value_integer(sorted[count - 1]));
}

static json_t *value_growth(const struct convoy *convoy)
{
    const struct rise *growth = &convoy->growth;
    if (convoy->growing == GROWING_NOTHING)
        return json_null();
    return json_pack("{ss so so so so}", "of", growing_names[convoy->growing], "start_ns",
                     value_integer(growth->span.start_ns), "end_ns",
                     value_integer(growth->span.end_ns), "first", value_real(growth->first), "last",
                     value_real(growth->last));
}

static json_t *value_held(const struct convoy *convoy)
{
    if (convoy->holder_evidence == HOLDER_LIKELY)
        return json_null();
    json_t *held = json_object();
    for (enum activity activity = ACTIVITY_RUNNING; activity_names[activity]; activity++)
        json_object_set_new(held, activity_names[activity],
                            value_integer(lock_times_total(convoy->holds, activity)));
    return held;
}

static json_t *value_convoy(struct analysis *analysis, const struct convoy *convoy)
{
    g_autofree char *address =
        convoy->address ? g_strdup_printf("0x%" G_GINT64_MODIFIER "x", convoy->address) : NULL;
    const struct process *processes = analysis->recording->processes;
    json_t *pids = json_array();
    for (guint i = 0; i < convoy->process_ids->len; i++)
        json_array_append_new(
            pids, value_integer(processes[g_array_index(convoy->process_ids, uint32_t, i)].pid));
    return json_pack(
        "{ss so so so so ss so so so so si so so ss so si so so so so}", "kind",
        convoy_kind_name(convoy), "pid", value_integer(processes[convoy->process_id].pid), "pids",
        pids, "address", value_text(address), "symbol", value_text(convoy->symbol), "found_by",
        convoy->found_by, "wasted_ns", value_integer(convoy->wasted_ns), "least_wasted_ns",
        value_integer(convoy->least_wasted_ns), "woken_ns",
        value_integer(lock_times_total(convoy->waits, ACTIVITY_RUNNABLE)), "share",
        value_real((double)convoy->wasted_ns / convoy->busy_ns), "threads", (int)convoy->threads,
        "waiters", value_times(analysis, convoy->waits), "holders",
        value_times(analysis, convoy->holds), "holder_evidence",
        holder_evidence_names[convoy->holder_evidence], "held_ns", value_held(convoy),
        "episode_count", (int)convoy->episodes->len, "episodes", value_episodes(analysis, convoy),
        "waiting", value_crowd(timeline_of(analysis)->span, convoy->waits), "waits",
        value_waits(analysis, convoy), "growth", value_growth(convoy));
}

static json_t *build(struct analysis *analysis)
{
    const GArray *convoys = convoys_of(analysis);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, convoys->len); i++)
        json_array_append_new(list,
                              value_convoy(analysis, &g_array_index(convoys, struct convoy, i)));
    return list;
}

static void print_stacks(struct text *text, const char *title, const json_t *list)
{
    size_t rows = text_rows(text, list);
    for (size_t i = 0; i < (text->rows == SIZE_MAX ? rows : MIN(rows, SHOWN_STACKS)); i++) {
        const json_t *entry = json_array_get(list, i);
        g_autofree char *lead = g_strdup_printf("  %-15s %9s  ", i ? "" : title,
                                                words_duration(member_integer(entry, "ns")).text);
        text_stack(text, lead, json_object_get(entry, "stack"));
    }
}

static void print_convoy(struct text *text, const json_t *convoy)
{
    int64_t episodes = member_integer(convoy, "episode_count");
    g_autofree char *caption = caption_convoy(convoy);
    text_heading(text, "%s", caption);
    const json_t *worst = json_array_get(json_object_get(convoy, "episodes"), 0);
    text_row(text, STYLE_PLAIN, "  %s %s to %s, with %" G_GINT64_FORMAT " threads waiting",
             episodes > 1 ? "the worst from" : "from",
             words_instant(text->clock, member_integer(worst, "start_ns")).text,
             words_instant(text->clock, member_integer(worst, "end_ns")).text,
             member_integer(worst, "threads"));
    int64_t woken_ns = member_integer(convoy, "woken_ns");
    if (woken_ns >= member_integer(convoy, "wasted_ns") / 20)
        text_row(text, STYLE_PLAIN,
                 "  %s of it woken and waiting for a CPU, which the stalls count as runqueue",
                 words_duration(woken_ns).text);
    const json_t *waits = json_object_get(convoy, "waits");
    if (!json_is_null(waits))
        text_row(text, STYLE_PLAIN, "  %s%" G_GINT64_FORMAT " sleeps: p50 %s, p99 %s, longest %s",
                 g_str_equal(member_text(waits, "evidence"), "exact") ? "" : "at least ",
                 member_integer(waits, "count"),
                 words_duration(member_integer(waits, "p50_ns")).text,
                 words_duration(member_integer(waits, "p99_ns")).text,
                 words_duration(member_integer(waits, "max_ns")).text);
    print_stacks(text, caption_holders(convoy), json_object_get(convoy, "holders"));
    print_stacks(text, "waiting in", json_object_get(convoy, "waiters"));
}

static void print(struct text *text, const json_t *convoys)
{
    for (size_t i = 0; i < text_rows(text, convoys); i++)
        print_convoy(text, json_array_get(convoys, i));
}

const struct section convoys_section = {
    .name = "convoys",
    .needs = SOURCE_BIT(SOURCE_LOCKS) | SOURCE_BIT(SOURCE_SAMPLES),
    .build = build,
    .print = print,
};
