#include "analyzers/memory/memory.h"
#include "analyzers/wording.h"
#include "schema/series_names.h"
#include "tools/render/captions.h"
#include "tools/render/fact_values.h"
#include "tools/render/series_values.h"
#include "tools/sections.h"

#include <math.h>

enum { MOST_POINTS = 200, MOST_SERIES = 24 };

static json_t *build_sentences(const struct recording *recording, const GPtrArray *facts)
{
    json_t *list = json_array();
    for (guint i = 0; i < facts->len; i++)
        json_array_append_new(list, value_sentence(recording, facts->pdata[i]));
    return list;
}

static json_t *build_episode(struct analysis *analysis, const struct memory_episode *episode)
{
    const struct recording *recording = analysis->recording;
    g_autoptr(Fact) reasons =
        FACT("reasons", figure_facts("reasons", g_ptr_array_ref(episode->reasons)));
    g_autoptr(Fact) settle = episode->settle ? FACT(episode->settle) : NULL;
    const struct member members[] = {
        {"start_ns", value_integer(episode->span.start_ns)},
        {"end_ns", value_integer(episode->span.end_ns)},
        {"verdict", value_text(memory_verdict_names[episode->verdict])},
        {"latency_ratio", value_real(episode->latency_ratio)},
        {"bytes_per_s", value_real(memory_bytes_per_s(analysis, episode->span))},
        {"evidence", value_sentence(recording, reasons)},
        {"evidence_details", value_facts(recording, episode->reasons)},
        {"hints", build_sentences(recording, episode->hints)},
        {"hint_details", value_facts(recording, episode->hints)},
        {"settle", settle ? value_sentence(recording, settle) : json_null()},
        {"moved", value_moves(episode->moves)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static json_t *build_steal(struct analysis *analysis)
{
    const GArray *share = measure_of(analysis, MEASURE_STEAL)->levels;
    if (share->len == 0)
        return json_null();
    g_autoptr(GArray) spans = memory_steal_episodes(analysis);
    json_t *episodes = json_array();
    for (size_t i = 0; i < analysis_top(analysis, spans->len); i++) {
        struct span span = g_array_index(spans, struct span, i);
        json_array_append_new(episodes,
                              json_pack("{so so so}", "start_ns", value_integer(span.start_ns),
                                        "end_ns", value_integer(span.end_ns), "share",
                                        value_real(levels_mean(share, span))));
    }
    return json_pack("{so so}", "share", value_real(levels_mean(share, analysis->recording->range)),
                     "episodes", episodes);
}

// Time in which a counter was multiplexed out altogether is taken to be like the rest.
static double counter_total(struct analysis *analysis, uint32_t id)
{
    const GArray *levels = levels_of_series(analysis, id);
    if (levels->len == 0)
        return NAN;
    struct span read = {g_array_index(levels, struct level, 0).start_ns,
                        g_array_index(levels, struct level, levels->len - 1).end_ns};
    read = span_clip(read, analysis->recording->range);
    bool is_time = levels_counts_time(&analysis->recording->series[id]);
    return levels_mean(levels, read) * (double)span_length(read) / (is_time ? 1 : NS_PER_S);
}

static json_t *build_counters(struct analysis *analysis)
{
    static const char *const names[] = {SERIES_EVENT,       SERIES_CYCLES,     SERIES_INSTRUCTIONS,
                                        SERIES_TARGET_DRAM, SERIES_DRAM_READ,  SERIES_DRAM_WRITE,
                                        SERIES_DRAM_SUM,    SERIES_DRAM_GROUP, NULL};
    json_t *list = json_array();
    for (uint32_t id = 1; id < analysis->recording->series_count; id++) {
        const struct series *series = &analysis->recording->series[id];
        if (series->kind == SERIES_COUNTER && names_find(names, series->name) >= 0)
            json_array_append_new(
                list, json_pack("{so so so so}", "series", value_text(series->name), "name",
                                value_text(series->detail), "unit", value_text(series->unit),
                                "total", value_real(counter_total(analysis, id))));
    }
    return list;
}

static json_t *build_symbols(struct analysis *analysis)
{
    g_autoptr(Tally) stacks = memory_traffic_by_stack(analysis, analysis->recording->range);
    if (tally_total(stacks) == 0)
        return json_null();
    g_autoptr(GArray) sites = tally_sites(stacks, analysis->recording);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, sites->len); i++) {
        struct share site = g_array_index(sites, struct share, i);
        json_array_append_new(
            list, json_pack("{so so so}", "symbol", value_symbol(analysis->recording, site.id),
                            "bytes", value_integer(site.ns), "share",
                            value_real((double)site.ns / (double)tally_total(stacks))));
    }
    return list;
}

// Means over equal parts of the range, each stamped at its middle; no finer than the readings.
static json_t *build_points(const GArray *levels, struct span range)
{
    json_t *points = json_array();
    int64_t count = (int64_t)fmin(MOST_POINTS, ceil(levels_sum(levels, range).observations));
    for (int64_t i = 0; i < count; i++) {
        int64_t step_ns = span_length(range) / count, start_ns = range.start_ns + i * step_ns;
        double mean = levels_mean(levels, (struct span){start_ns, start_ns + step_ns});
        json_array_append_new(
            points, json_pack("[oo]", value_integer(start_ns + step_ns / 2), value_real(mean)));
    }
    return points;
}

// Those that never come near a change from zero would only be flat lines.
static json_t *build_series(struct analysis *analysis)
{
    const GArray *measures = measures_of(analysis);
    g_autoptr(GArray) range = spans_new();
    g_array_append_val(range, analysis->recording->range);
    json_t *list = json_array();
    for (guint i = 0; i < measures->len && json_array_size(list) < MOST_SERIES; i++) {
        const struct measure *measure = &g_array_index(measures, struct measure, i);
        double high = levels_quantile(measure->levels, range, 0.98); // strays aside
        if (high >= measure->step / 2 || (i == MEASURE_CPU && !isnan(high)))
            json_array_append_new(
                list, json_pack("{so ss so}", "name", value_text(measure->name), "unit",
                                measure_unit_names[measure->unit], "points",
                                build_points(measure->levels, analysis->recording->range)));
    }
    return list;
}

static json_t *build(struct analysis *analysis)
{
    const struct memory *memory = memory_of(analysis);
    struct span range = analysis->recording->range;
    g_autoptr(GArray) spans = spans_new();
    g_array_append_val(spans, range);
    json_t *episodes = json_array();
    for (size_t i = 0; i < analysis_top(analysis, memory->episodes->len); i++)
        json_array_append_new(
            episodes,
            build_episode(analysis, &g_array_index(memory->episodes, struct memory_episode, i)));
    g_autoptr(Fact) unknown =
        memory->why_unknown
            ? FACT(memory->why_unknown, figure_measure("share", UNIT_SHARE, memory->gap_share))
            : NULL;
    g_auto(Wording) why =
        unknown ? wording_of(analysis->recording, 0, unknown) : (struct wording){0};
    return json_pack(
        "{ss ss so so so so so so so so so so so so}", "source",
        memory_source_names[memory->source], "verdict", memory_verdict_names[memory->verdict],
        "why_unknown", value_text(why.advice), "why_unknown_code", value_text(memory->why_unknown),
        "bytes_per_s", value_real(memory_bytes_per_s(analysis, range)), "own_bytes_per_s",
        value_real(levels_mean(measure_of(analysis, MEASURE_OWN_TRAFFIC)->levels, range)),
        "latency_ns",
        value_real(levels_quantile(measure_of(analysis, MEASURE_LATENCY)->levels, spans, 0.5)),
        "calm_latency_ns", value_real(memory->calm_latency_ns), "episode_count",
        value_integer(memory->episodes->len), "episodes", episodes, "steal", build_steal(analysis),
        "symbols", build_symbols(analysis), "counters", build_counters(analysis), "series",
        build_series(analysis));
}

static void print_state(struct text *text, const json_t *memory)
{
    text_heading(text, "Memory: %s", member_text(memory, "verdict"));
    g_autofree char *caption = caption_memory(memory);
    text_paragraph(text, STYLE_PLAIN, "  ", "%s", caption);
}

static void print_counters(struct text *text, const json_t *counters)
{
    size_t i, shown = 0;
    const json_t *counter;
    json_array_foreach (counters, i, counter) {
        const char *series = member_text(counter, "series"), *name = member_text(counter, "name");
        bool asked = g_str_equal(series, SERIES_EVENT);
        if (!asked && text->rows != SIZE_MAX)
            continue;
        if (shown++ == 0)
            text_heading(text, "Counters");
        double total = member_real(counter, "total");
        g_autofree char *figure =
            isnan(total)
                ? g_strdup("unavailable")
                : g_strdup_printf("%.*f %s", total < 100 && total != round(total) ? 2 : 0, total,
                                  member_text(counter, "unit") ? member_text(counter, "unit") : "");
        text_row(text, STYLE_PLAIN, "  %22s  %s%s%s", figure, asked ? "" : series,
                 asked ? "" : ": ", name ? name : "");
    }
}

static void print(struct text *text, const json_t *memory)
{
    if (!g_str_equal(member_text(memory, "source"), "none") || text->rows == SIZE_MAX)
        print_state(text, memory);
    const json_t *episodes = json_object_get(memory, "episodes"),
                 *symbols = json_object_get(memory, "symbols");
    for (size_t i = 0; i < text_rows(text, episodes); i++) {
        const json_t *episode = json_array_get(episodes, i);
        text_row(text, STYLE_PLAIN, "  %9s to %9s  latency x%.1f  %s",
                 words_instant(text->clock, member_integer(episode, "start_ns")).text,
                 words_instant(text->clock, member_integer(episode, "end_ns")).text,
                 member_real(episode, "latency_ratio"), member_text(episode, "verdict"));
    }
    for (size_t i = 0; i < text_rows(text, symbols); i++) {
        if (i == 0)
            text_heading(text, "Memory traffic by function, from sampled misses");
        text_row(text, STYLE_PLAIN, "  %6s  %s",
                 words_percent(member_real(json_array_get(symbols, i), "share")).text,
                 member_text(json_array_get(symbols, i), "symbol"));
    }
    print_counters(text, json_object_get(memory, "counters"));
}

const struct section memory_section = {.name = "memory", .build = build, .print = print};
