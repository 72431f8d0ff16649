// The sections `hot` and `waits`.
#include "analyzers/profile.h"
#include "tools/sections.h"

static json_t *build_hot(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct cpu_profile *profile = cpu_profile_of(analysis);
    g_autoptr(GArray) symbols = tally_symbols(profile->stacks, recording);
    double whole = (double)tally_total(profile->stacks);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, symbols->len); i++) {
        struct symbol_time time = g_array_index(symbols, struct symbol_time, i);
        uint32_t module_id = recording->symbols[time.symbol_id].module_id;
        json_array_append_new(
            list,
            json_pack("{so so so so so sb}", "symbol", value_symbol(recording, time.symbol_id),
                      "self_ns", value_integer(profile->in_ns ? time.self_ns : NONE), "total_ns",
                      value_integer(profile->in_ns ? time.total_ns : NONE), "self_share",
                      value_real(time.self_ns / whole), "total_share",
                      value_real(time.total_ns / whole), "kernel",
                      recording->modules[module_id].kind == MODULE_KERNEL));
    }
    return list;
}

static void print_hot(struct text *text, const json_t *list)
{
    if (json_array_size(list) == 0)
        return;
    text_heading(text, "On a CPU");
    text_row(text, STYLE_FAINT, "  %9s %5s %6s", "self", "", "total");
    for (size_t i = 0; i < text_rows(text, list); i++) {
        const json_t *entry = json_array_get(list, i);
        int64_t self_ns = member_integer(entry, "self_ns");
        text_row(text, STYLE_PLAIN, "  %9s %5s %6s  %s%s",
                 self_ns == NONE ? "" : words_duration(self_ns).text,
                 words_percent(member_real(entry, "self_share")).text,
                 words_percent(member_real(entry, "total_share")).text,
                 member_text(entry, "symbol"),
                 json_is_true(json_object_get(entry, "kernel")) ? " [kernel]" : "");
    }
}

const struct section hot_section = {.name = "hot", .build = build_hot, .print = print_hot};

static json_t *build_waits(struct analysis *analysis)
{
    g_autoptr(Tally) sleeps = profile_sleeps(analysis->service->subject);
    if (!sleeps)
        return json_null();
    g_autoptr(GArray) shares = tally_stacks(sleeps, analysis->recording);
    return value_stack_shares(analysis, shares);
}

static void print_waits(struct text *text, const json_t *list)
{
    if (json_array_size(list) == 0)
        return;
    text_heading(text, "Asleep, summed over threads");
    for (size_t i = 0; i < text_rows(text, list); i++) {
        const json_t *entry = json_array_get(list, i);
        g_autofree char *lead =
            g_strdup_printf("  %9s  ", words_duration(member_integer(entry, "ns")).text);
        text_stack(text, lead, json_object_get(entry, "stack"));
    }
}

const struct section waits_section = {.name = "waits", .build = build_waits, .print = print_waits};
