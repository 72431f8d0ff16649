#include "analyzers/stalls/stalls.h"
#include "tools/sections.h"

static json_t *build(struct analysis *analysis)
{
    const struct stalls *stalls = stalls_of(analysis);
    json_t *object = json_object();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct stall_total *total = &stalls->of[kind];
        if (!total->examined)
            continue;
        g_autoptr(GArray) sites = tally_sites(total->stacks, analysis->recording);
        json_t *entry = json_pack("{ss so so so}", "evidence", evidence_names[total->evidence],
                                  "total_ns", value_integer(total->total_ns), "longest_ns",
                                  value_integer(span_length(total->longest)), "sites",
                                  value_symbol_shares(analysis, sites));
        if (kind == KIND_RUNQUEUE) {
            json_object_set_new(entry, "denied_ns", value_integer(stalls->denied_ns));
            json_object_set_new(entry, "felt_ns", value_integer(stalls->felt_ns));
        }
        json_object_set_new(object, kind_names[kind], entry);
    }
    return object;
}

static void print_kind(struct text *text, const char *name, const json_t *entry)
{
    int64_t total_ns = member_integer(entry, "total_ns");
    const json_t *sites = json_object_get(entry, "sites");
    g_autofree char *lead = g_strdup_printf(
        "  %-10s %9s  %-7s  ", name, words_duration(total_ns).text, member_text(entry, "evidence"));
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < text_rows(text, sites); i++) {
        const json_t *site = json_array_get(sites, i);
        double share = (double)member_integer(site, "ns") / total_ns;
        if (text->rows != SIZE_MAX && (i >= 2 || (i > 0 && share < 0.1)))
            break;
        g_string_append_printf(line, "%s%s (%s)", i ? ", " : "", member_text(site, "symbol"),
                               words_percent(share).text);
    }
    if (text->rows == SIZE_MAX)
        text_paragraph(text, STYLE_PLAIN, lead, "%s", line->str);
    else
        text_row(text, STYLE_PLAIN, "%s%s", lead, line->str);
}

static void print(struct text *text, const json_t *stalls)
{
    g_autoptr(Tally) totals = tally_new();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        int64_t total_ns = member_integer(json_object_get(stalls, kind_names[kind]), "total_ns");
        if (total_ns > 0)
            tally_add(totals, kind, total_ns);
    }
    g_autoptr(GArray) kinds = tally_shares(totals);
    if (kinds->len > 0)
        text_heading(text, "Stalls outside pauses, summed over threads");
    for (guint i = 0; i < kinds->len; i++) {
        enum kind kind = g_array_index(kinds, struct share, i).id;
        print_kind(text, kind == KIND_IDLE ? "idle (CPU)" : kind_names[kind],
                   json_object_get(stalls, kind_names[kind]));
    }
}

const struct section stalls_section = {
    .name = "stalls", .build = build, .print = print, .of_leader = true};
