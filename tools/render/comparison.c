#include "tools/render/comparison.h"

#include <math.h>

#define SYMBOL_ROWS 12

static const struct group {
    const char *key, *name_key;
    const char *heading, *first_column;
} groups[GROUP_COUNT] = {
    [GROUP_CURVES] = {"curves", "curve", "Minimum utilization", "curve and window"},
    [GROUP_QUANTILES] = {"quantiles", "quantile", "Lengths of pauses and of waits for locks", ""},
    [GROUP_KINDS] = {"kinds", "kind", "Time by kind, in each second", ""},
    [GROUP_SYMBOLS] = {"symbols", "symbol", "Functions that moved, in each second", "time in"},
};

static json_t *figure_json(enum contrast_group group, double value)
{
    return group == GROUP_CURVES ? value_real(value)
           : isnan(value)
               ? json_null()
               : json_integer(llround(group == GROUP_QUANTILES ? value : value * NS_PER_S));
}

static json_t *contrast_json(enum contrast_group group, const struct contrast *contrast)
{
    json_t *row = json_pack("{so}", groups[group].name_key, value_text(contrast->name));
    if (contrast->of)
        json_object_set_new(row, "of", json_string(contrast->of));
    if (contrast->window_ns != NONE)
        json_object_set_new(row, "window_ns", json_integer(contrast->window_ns));
    json_object_update_new(
        row,
        json_pack("{so so so so so ss sb}", "before", figure_json(group, contrast->before.whole),
                  "after", figure_json(group, contrast->after.whole), "block_before",
                  figure_json(group, spread_mean(contrast->before.blocks)), "block_after",
                  figure_json(group, spread_mean(contrast->after.blocks)), "noise",
                  figure_json(group, contrast->noise), "change", change_names[contrast->change],
                  "doubtful", contrast->doubtful));
    return row;
}

static json_t *one_sided_warning(uint32_t kinds)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kinds & KIND_BIT(kind))
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   kind == KIND_STW ? "pauses" : kind_names[kind]);
    return json_sprintf("Only one run was examined for %s, so figures that depend on that are not "
                        "judged. Record both with the same options and privileges.",
                        names->str);
}

static json_t *warnings_json(const struct comparison *comparison, const json_t *before,
                             const json_t *after)
{
    const json_t *from = json_object_get(before, "recording"),
                 *to = json_object_get(after, "recording");
    json_t *warnings = json_array();
    if (comparison->one_sided)
        json_array_append_new(warnings, one_sided_warning(comparison->one_sided));
    if (comparison->crowding_differs)
        json_array_append_new(
            warnings,
            json_string("Threads waited for a CPU more in one run than in the other. "
                        "If that was the host's doing, other figures may only follow it."));
    if (comparison->steal_differs)
        json_array_append_new(
            warnings,
            json_string("The hypervisor stole more CPU time in one run than in the other. "
                        "Other figures may only follow that."));
    if (!json_equal(json_object_get(from, "name"), json_object_get(to, "name")))
        json_array_append_new(warnings,
                              json_string("The two processes have different names. If they "
                                          "are the wrong ones, choose with --pid."));
    if (member_integer(from, "processors") != member_integer(to, "processors"))
        json_array_append_new(warnings,
                              json_string("The two runs had different numbers of processors."));
    return warnings;
}

json_t *comparison_json(const struct comparison *comparison, json_t *before, json_t *after)
{
    json_t *document =
        json_pack("{ss so sI so so}", "change", change_names[comparison->change], "warnings",
                  warnings_json(comparison, before, after), "block_ns",
                  (json_int_t)comparison->block_ns, "before", before, "after", after);
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++) {
        json_t *rows = json_array();
        for (size_t i = 0; i < comparison->groups[group]->len; i++)
            json_array_append_new(
                rows, contrast_json(group,
                                    &g_array_index(comparison->groups[group], struct contrast, i)));
        json_object_set_new(document, groups[group].key, rows);
    }
    return document;
}

static enum change change_of(const json_t *value)
{
    return names_find(change_names, member_text(value, "change"));
}

static struct words figure_words(enum contrast_group group, const json_t *row, const char *key)
{
    double value = member_real(row, key);
    if (isnan(value))
        return (struct words){"-"};
    return group == GROUP_CURVES ? words_percent(value) : words_duration(value);
}

static const char *change_words(const json_t *row)
{
    switch (change_of(row)) {
    case CHANGE_UNKNOWN:
        return isnan(member_real(row, "before")) || isnan(member_real(row, "after"))
                   ? "in one run only"
                   : "cannot tell";
    case CHANGE_NOISE:
        return json_is_true(json_object_get(row, "doubtful")) ? "noise?" : "noise";
    case CHANGE_MOVED:
        return member_real(row, "block_after") > member_real(row, "block_before") ? "more" : "less";
    default:
        return member_text(row, "change");
    }
}

// A row's first column.
static char *row_title(enum contrast_group group, const json_t *row)
{
    const char *name = member_text(row, groups[group].name_key), *of = member_text(row, "of");
    if (group == GROUP_CURVES)
        return g_strjoin(" ", name, words_window(member_integer(row, "window_ns")).text, NULL);
    return group == GROUP_QUANTILES ? g_strjoin(" ", of, name, NULL) : g_strdup(of ? of : name);
}

static void print_row(struct text *text, enum contrast_group group, const json_t *row)
{
    g_autofree char *title = row_title(group, row);
    g_autofree char *last =
        group == GROUP_SYMBOLS
            ? g_strdup_printf("%-7s %s", change_words(row), member_text(row, "symbol"))
        : group == GROUP_KINDS
            ? g_strdup(change_words(row))
            : g_strdup_printf("%8s %8s  %s", figure_words(group, row, "block_before").text,
                              figure_words(group, row, "block_after").text, change_words(row));
    enum change change = change_of(row);
    text_row(text,
             change == CHANGE_WORSE   ? STYLE_ALERT
             : change <= CHANGE_NOISE ? STYLE_FAINT
                                      : STYLE_PLAIN,
             "%-19s %8s %8s  %s", title, figure_words(group, row, "before").text,
             figure_words(group, row, "after").text, last);
}

static void print_group(struct text *text, enum contrast_group group, const json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    text_heading(text, "%s", groups[group].heading);
    text_row(text, STYLE_FAINT, "%-19s %8s %8s%s", groups[group].first_column, "before", "after",
             group < GROUP_KINDS ? "   in a typical block" : "");
    size_t shown = MIN(json_array_size(rows), group == GROUP_SYMBOLS ? SYMBOL_ROWS : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        const json_t *row = json_array_get(rows, i);
        if (group != GROUP_KINDS || member_real(row, "before") > 0 || member_real(row, "after") > 0)
            print_row(text, group, row);
    }
    if (shown < json_array_size(rows))
        text_row(text, STYLE_FAINT, "and %zu more, in --format json",
                 json_array_size(rows) - shown);
}

static void print_side(struct text *text, const char *lead, const json_t *side)
{
    const json_t *recording = json_object_get(side, "recording");
    const json_t *first = json_array_get(json_object_get(side, "findings"), 0);
    const char *name = member_text(recording, "name");
    text_paragraph(
        text, STYLE_PLAIN, lead, "%s (%s, %s). %s", member_text(side, "file"),
        name ? name : "no name",
        words_duration(member_integer(recording, "end_ns") - member_integer(recording, "start_ns"))
            .text,
        first                                                     ? member_text(first, "headline")
        : json_array_size(json_object_get(recording, "examined")) ? "Nothing was found."
                                                                  : "Nothing could be examined.");
}

// A sentence on up to `limit` rows of the group that changed. Returns whether there were any.
static bool describe_changes(GString *sentence, const json_t *document, enum contrast_group group,
                             const char *lead, size_t limit)
{
    size_t i, count = 0;
    const json_t *row;
    json_array_foreach (json_object_get(document, groups[group].key), i, row) {
        if (change_of(row) <= CHANGE_NOISE || count == limit)
            continue;
        g_autofree char *title = row_title(group, row);
        g_string_append_printf(sentence, "%s %s from %s to %s", count++ ? "," : lead, title,
                               figure_words(group, row, "before").text,
                               figure_words(group, row, "after").text);
    }
    if (count > 0)
        g_string_append_c(sentence, '.');
    return count > 0;
}

static bool has_doubts(const json_t *document)
{
    size_t i;
    const json_t *row;
    for (enum contrast_group group = 0; group < GROUP_SYMBOLS; group++)
        json_array_foreach (json_object_get(document, groups[group].key), i, row)
            if (json_is_true(json_object_get(row, "doubtful")))
                return true;
    return false;
}

void comparison_print(struct text *text, const json_t *document)
{
    static const char *const verdicts[] = {
        [CHANGE_UNKNOWN] =
            "Cannot tell: the two runs were not measured alike, or not for long enough.",
        [CHANGE_NOISE] = "No change: every difference is within the noise.",
        [CHANGE_BETTER] = "Better.",
        [CHANGE_WORSE] = "Worse.",
        [CHANGE_MIXED] = "Better in some figures, and worse in others.",
        [CHANGE_MOVED] = "The work is different, but stalls are the same within the noise.",
    };
    g_autoptr(GString) changes = g_string_new(NULL);
    if (!describe_changes(changes, document, GROUP_KINDS, " Time in each second:", SIZE_MAX) &&
        !describe_changes(changes, document, GROUP_QUANTILES, " Lengths:", 2))
        describe_changes(changes, document, GROUP_CURVES, " Minimum utilization:", 2);
    text_paragraph(text, STYLE_STRONG, "", "%s%s", verdicts[change_of(document)], changes->str);
    if (has_doubts(document))
        text_paragraph(
            text, STYLE_PLAIN, "",
            "What is marked 'noise?' differs enough to matter, but varies as much within "
            "a run, or with the host's load. Record for longer, on a quiet host, to settle it.");
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(document, "warnings"), i, warning)
        text_paragraph(text, STYLE_PLAIN, "Warning: ", "%s", json_string_value(warning));

    text_gap(text);
    print_side(text, "Before: ", json_object_get(document, "before"));
    print_side(text, "After:  ", json_object_get(document, "after"));
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        print_group(text, group, json_object_get(document, groups[group].key));
    text_gap(text);
    text_paragraph(
        text, STYLE_FAINT, "",
        "Both runs were cut into blocks of %s and judged by those, so their lengths do not "
        "matter. Their loads do: they should be alike.",
        words_duration(member_integer(document, "block_ns")).text);
}
