#include "analyzers/pauses/pauses.h"
#include "tools/render/captions.h"
#include "tools/sections.h"

static json_t *build_straggler(const struct recording *recording, const struct straggler *straggler)
{
    if (!straggler)
        return json_null();
    const struct thread *thread = &recording->threads[straggler->thread_id];
    return json_pack("{so so so so}", "tid", value_integer(thread->tid), "name",
                     value_text(thread->name), "state",
                     value_text(straggler->activity ? activity_names[straggler->activity] : NULL),
                     "stack", value_stack(recording, straggler->stack_id));
}

static json_t *build_list(struct analysis *analysis, const GArray *longest)
{
    const struct recording *recording = analysis->recording;
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, longest->len); i++) {
        const struct stop *stop = g_array_index(longest, const struct stop *, i);
        json_array_append_new(
            list,
            json_pack("{so so so so ss so so so so sb sb}", "start_ns",
                      value_integer(stop->start_ns), "end_ns", value_integer(stop->end_ns),
                      "sync_ns",
                      value_integer(stop->sync.end_ns == NONE ? NONE : span_length(stop->sync)),
                      "starved_ns", value_integer(pauses_starved_ns(analysis, stop)), "scope",
                      scope_names[stop->scope], "tid",
                      value_integer(recording->threads[stop->thread_id].tid), "cause",
                      value_text(stop->cause), "stack", value_stack(recording, stop->stack_id),
                      "straggler", build_straggler(recording, pauses_straggler(analysis, stop)),
                      "began_before", stop->began_before, "goes_on", stop->goes_on));
    }
    return list;
}

static json_t *build_causes(const struct analysis *analysis, const GArray *causes)
{
    g_autoptr(Tally) totals = tally_new();
    for (guint i = 0; i < causes->len; i++)
        tally_add(totals, i, g_array_index(causes, struct cause, i).total_ns);
    g_autoptr(GArray) order = tally_shares(totals);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, order->len); i++) {
        struct cause cause =
            g_array_index(causes, struct cause, g_array_index(order, struct share, i).id);
        json_array_append_new(list, json_pack("{so so so so so}", "cause", value_text(cause.name),
                                              "count", value_integer(cause.count), "total_ns",
                                              value_integer(cause.total_ns), "pooled_ns",
                                              value_integer(cause.pooled_ns), "pooled_samples",
                                              value_integer(cause.pooled_samples)));
    }
    return list;
}

static json_t *build(struct analysis *analysis)
{
    const struct pause_summary *summary = pause_summary_of(analysis);
    if (!summary)
        return json_null();
    const struct knowledge *known = &timeline_of(analysis)->pauses;
    const struct attribution *attribution = attribution_of(analysis);
    return json_pack(
        "{so so so so so so so so so so so so so}", "evidence", value_pause_evidence(analysis),
        "count", value_integer(summary->count), "total_ns", value_integer(summary->total_ns),
        "max_ns", value_integer(summary->max_ns), "p50_ns", value_integer(summary->p50_ns),
        "p99_ns", value_integer(summary->p99_ns), "sync_ns", value_integer(summary->sync_ns),
        "starved_ns", value_integer(summary->starved_ns), "spin_ns",
        value_integer(attribution->spin_ns), "covered_ns",
        value_integer(spans_length(known->covered)), "list", build_list(analysis, summary->longest),
        "symbols", value_symbol_times(analysis, summary->symbols), "causes",
        build_causes(analysis, attribution->causes));
}

static int instant_width(const struct text *text)
{
    return MAX(9, (int)strlen(words_instant(text->clock, text->clock.origin_ns).text));
}

static void print_pause(struct text *text, const json_t *pause)
{
    int64_t start_ns = member_integer(pause, "start_ns"),
            length_ns = member_integer(pause, "end_ns") - start_ns,
            sync_ns = member_integer(pause, "sync_ns");
    const json_t *straggler = json_object_get(pause, "straggler");
    g_autofree char *rest = caption_pause(pause);
    text_row(text, STYLE_PLAIN, "  %*s %9s %9s%s%s", instant_width(text),
             words_instant(text->clock, start_ns).text, words_duration(length_ns).text,
             sync_ns == NONE ? "-" : words_duration(sync_ns).text, *rest ? "  " : "", rest);
    if (text->rows == SIZE_MAX && json_array_size(json_object_get(straggler, "stack")))
        text_stack(text, "      late in ", json_object_get(straggler, "stack"));
    if (text->rows == SIZE_MAX && json_array_size(json_object_get(pause, "stack")))
        text_stack(text, "      begun by ", json_object_get(pause, "stack"));
}

static void print_symbols(struct text *text, const json_t *pauses)
{
    const json_t *symbols = json_object_get(pauses, "symbols");
    double total_ns = (double)member_integer(pauses, "total_ns");
    if (json_array_size(symbols) == 1 &&
        g_str_equal(member_text(json_array_get(symbols, 0), "symbol"),
                    charge_name(CHARGE_UNATTRIBUTED)))
        return;
    for (size_t i = 0; i < text_rows(text, symbols); i++) {
        const json_t *entry = json_array_get(symbols, i);
        if (member_integer(entry, "self_ns") == 0 && text->rows != SIZE_MAX)
            break;
        if (i == 0)
            text_row(text, STYLE_FAINT, "  %9s %5s %6s  where the time went", "self", "", "total");
        text_row(text, STYLE_PLAIN, "  %9s %5s %6s  %s",
                 words_duration(member_integer(entry, "self_ns")).text,
                 words_percent(member_integer(entry, "self_ns") / total_ns).text,
                 words_percent(member_integer(entry, "total_ns") / total_ns).text,
                 member_text(entry, "symbol"));
    }
}

static void print_causes(struct text *text, const json_t *causes)
{
    for (size_t i = 0; i < text_rows(text, causes); i++) {
        const json_t *entry = json_array_get(causes, i);
        const char *name = member_text(entry, "cause");
        g_autoptr(GString) rest = g_string_new(name ? name : "[none given]");
        if (member_integer(entry, "pooled_samples") > 0)
            g_string_append_printf(
                rest, " (%s in short pauses, divided by %" G_GINT64_FORMAT " sample%s)",
                words_duration(member_integer(entry, "pooled_ns")).text,
                member_integer(entry, "pooled_samples"),
                words_plural(member_integer(entry, "pooled_samples")));
        else if (!name && json_array_size(causes) == 1)
            return;
        if (i == 0)
            text_row(text, STYLE_FAINT, "  %9s %12s  cause", "total", "pauses");
        text_row(text, STYLE_PLAIN, "  %9s %12" G_GINT64_FORMAT "  %s",
                 words_duration(member_integer(entry, "total_ns")).text,
                 member_integer(entry, "count"), rest->str);
    }
}

static void print(struct text *text, const json_t *pauses)
{
    g_autofree char *caption = caption_pauses(pauses);
    text_heading(text, "%s", caption);
    if (member_integer(pauses, "count") == 0)
        return;
    const json_t *list = json_object_get(pauses, "list");
    text_row(text, STYLE_FAINT, "  %*s %9s %9s", instant_width(text), "at", "length", "sync");
    for (size_t i = 0; i < text_rows(text, list); i++)
        print_pause(text, json_array_get(list, i));
    print_symbols(text, pauses);
    print_causes(text, json_object_get(pauses, "causes"));
}

const struct section pauses_section = {
    .name = "pauses", .build = build, .print = print, .of_leader = true};
