// The sections `hot` and `waits`.
#include "analyzers/profile.h"
#include "analyzers/sleeps.h"
#include "tools/sections.h"

enum { MOST_CALLERS = 3 };

// `callers` may be NULL.
static json_t *build_callers(const struct recording *recording, const struct tally *callers,
                             int64_t self_ns)
{
    json_t *list = json_array();
    g_autoptr(GArray) shares = callers ? tally_shares(callers) : NULL;
    for (guint i = 0; shares && i < MIN(shares->len, MOST_CALLERS); i++) {
        struct share share = g_array_index(shares, struct share, i);
        json_array_append_new(list,
                              json_pack("{so so}", "symbol", value_symbol(recording, share.id),
                                        "share", value_real((double)share.ns / (double)self_ns)));
    }
    return list;
}

static json_t *build_hot(struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct cpu_profile *profile = cpu_profile_of(analysis);
    g_autoptr(GArray) symbols = tally_symbols(profile->stacks, recording);
    g_autoptr(GHashTable) callers = profile_callers(profile, recording);
    double whole = (double)tally_total(profile->stacks);
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, symbols->len); i++) {
        struct symbol_time time = g_array_index(symbols, struct symbol_time, i);
        uint32_t module_id = recording->symbols[time.symbol_id].module_id;
        json_array_append_new(
            list,
            json_pack("{so so so so so sb so}", "symbol", value_symbol(recording, time.symbol_id),
                      "self_ns", value_integer(profile->in_ns ? time.self_ns : NONE), "total_ns",
                      value_integer(profile->in_ns ? time.total_ns : NONE), "self_share",
                      value_real(time.self_ns / whole), "total_share",
                      value_real(time.total_ns / whole), "kernel",
                      recording->modules[module_id].kind == MODULE_KERNEL, "callers",
                      build_callers(recording,
                                    g_hash_table_lookup(callers, GUINT_TO_POINTER(time.symbol_id)),
                                    time.self_ns)));
    }
    return list;
}

static void print_callers(struct text *text, const json_t *callers)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(callers); i++) {
        const json_t *caller = json_array_get(callers, i);
        g_string_append_printf(line, "%s%s (%s)", i ? ", " : "", member_text(caller, "symbol"),
                               words_percent(member_real(caller, "share")).text);
    }
    if (line->len > 0)
        text_paragraph(text, STYLE_FAINT, "                            from ", "%s", line->str);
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
        if (text->rows == SIZE_MAX)
            print_callers(text, json_object_get(entry, "callers"));
    }
}

const struct section hot_section = {.name = "hot", .build = build_hot, .print = print_hot};

static json_t *build_wait(const struct recording *recording, const struct sleep_total *total)
{
    bool has_longest = span_length(total->longest) > 0;
    const struct member members[] = {
        {"stack", total->stack_id ? value_stack(recording, total->stack_id)
                                  : json_pack("[o]", value_symbol(recording, 0))},
        {"plumbing", value_integer(words_plumbing_count(recording, total->stack_id))},
        {"ns", value_integer(total->total_ns)},
        {"estimated_ns", value_integer(total->estimated_ns)},
        {"count", value_integer(total->count)},
        {"longest_ns", value_integer(has_longest ? span_length(total->longest) : NONE)},
        {"longest_start_ns", value_integer(has_longest ? total->longest.start_ns : NONE)},
        {"idle", json_boolean(total->is_idle)},
        {"on", value_text(total->on.name)},
        {"file", value_text(total->on.file)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static json_t *build_waits(struct analysis *analysis)
{
    g_autoptr(GArray) totals = sleeps_list(analysis->service->subject);
    if (!totals)
        return json_null();
    json_t *list = json_array();
    for (size_t i = 0; i < analysis_top(analysis, totals->len); i++)
        json_array_append_new(
            list, build_wait(analysis->recording, &g_array_index(totals, struct sleep_total, i)));
    return list;
}

// "on disk (/var/log/x): 3 times, longest 287 ms at 14:03:07.250"
static void print_blocked(struct text *text, const char *lead, const json_t *entry)
{
    const char *on = member_text(entry, "on"), *file = member_text(entry, "file");
    int64_t count = member_integer(entry, "count");
    bool has_more = member_integer(entry, "estimated_ns") > 0;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "on %s", on ? on : "something unknown");
    if (file)
        g_string_append_printf(line, " (%s)", file);
    if (count > 0)
        g_string_append_printf(
            line, ": %s%" G_GINT64_FORMAT " time%s, longest %s at %s", has_more ? "over " : "",
            count, words_plural(count), words_duration(member_integer(entry, "longest_ns")).text,
            words_instant(text->clock, member_integer(entry, "longest_start_ns")).text);
    else
        g_string_append(line, ", in sleeps too short to count");
    text_paragraph(text, STYLE_PLAIN, lead, "%s", line->str);
}

static void print_waits(struct text *text, const json_t *list)
{
    for (size_t i = 0; i < text_rows(text, list); i++) {
        const json_t *entry = json_array_get(list, i);
        const json_t *idle = json_object_get(entry, "idle");
        if (i == 0 || !json_equal(idle, json_object_get(json_array_get(list, i - 1), "idle")))
            text_heading(text, "%s, summed over threads", json_is_true(idle) ? "Idle" : "Blocked");
        g_autofree char *lead =
            g_strdup_printf("  %9s  ", words_duration(member_integer(entry, "ns")).text);
        if (!json_is_true(idle))
            print_blocked(text, lead, entry);
        g_autoptr(json_t) stack = json_copy(json_object_get(entry, "stack"));
        for (int64_t n = member_integer(entry, "plumbing"); n > 0; n--)
            json_array_remove(stack, 0);
        text_stack(text, json_is_true(idle) ? lead : "             ", stack);
    }
}

const struct section waits_section = {.name = "waits", .build = build_waits, .print = print_waits};
