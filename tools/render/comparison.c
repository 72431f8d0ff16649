#include "tools/render/comparison.h"

#include "tools/render/fact_values.h"

#include <math.h>

#define SYMBOL_ROWS 12

static const struct group {
    const char *key, *name_key;
    const char *heading, *first_column;
} groups[GROUP_COUNT] = {
    [GROUP_CURVES] = {"curves", "curve", "Minimum utilization", "curve and window"},
    [GROUP_QUANTILES] = {"quantiles", "quantile",
                         "Lengths of requests, spikes, pauses and waits for locks", ""},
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

static json_t *runs_json(enum contrast_group group, struct figure_set set)
{
    json_t *values = json_array();
    for (size_t i = 0; i < set.count; i++)
        json_array_append_new(values, figure_json(group, set.runs[i].whole));
    return values;
}

static json_t *contrast_json(const struct contrast *contrast)
{
    enum contrast_group group = contrast->group;
    struct figure_set before = contrast->sides[SIDE_BEFORE], after = contrast->sides[SIDE_AFTER];
    json_t *row = json_pack("{so}", groups[group].name_key, value_text(contrast->name));
    if (contrast->of)
        json_object_set_new(row, "of", json_string(contrast->of));
    if (contrast->window_ns != NONE)
        json_object_set_new(row, "window_ns", json_integer(contrast->window_ns));
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"before", figure_json(group, figure_set_whole(before))},
        {"after", figure_json(group, figure_set_whole(after))},
        {"before_runs", runs_json(group, before)},
        {"after_runs", runs_json(group, after)},
        {"block_before", figure_json(group, figure_set_typical(before))},
        {"block_after", figure_json(group, figure_set_typical(after))},
        {"noise", figure_json(group, contrast->noise)},
        {"p", value_real(contrast->p)},
        {"change", json_string(change_names[contrast->change])},
        {"doubtful", json_boolean(contrast->doubtful)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        json_object_set_new(row, members[i].key, members[i].value);
    return row;
}

static struct fact *one_sided_warning(uint32_t kinds)
{
    GPtrArray *names = facts_new();
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kinds & KIND_BIT(kind))
            g_ptr_array_add(
                names,
                FACT("name", figure_text("name", kind == KIND_STW ? "pauses" : kind_names[kind])));
    return FACT("one-sided", figure_facts("kinds", names));
}

static const json_t *recording_member(const json_t *run, const char *key)
{
    return json_object_get(json_object_get(run, "recording"), key);
}

static bool runs_agree(const json_t *before, const json_t *after, const char *key)
{
    const json_t *const sides[] = {before, after};
    const json_t *first = recording_member(json_array_get(before, 0), key);
    for (size_t side = 0; side < G_N_ELEMENTS(sides); side++)
        for (size_t i = 0; i < json_array_size(sides[side]); i++)
            if (!json_equal(first, recording_member(json_array_get(sides[side], i), key)))
                return false;
    return true;
}

static json_t *warnings_json(const struct comparison *comparison, const json_t *before,
                             const json_t *after)
{
    g_autoptr(GArray) warnings = notices_new();
    if (comparison->contrasts.one_sided)
        notices_add(warnings, 0, one_sided_warning(comparison->contrasts.one_sided));
    if (comparison->crowding_differs)
        notices_add(warnings, 0, FACT("crowding-differs"));
    if (comparison->steal_differs)
        notices_add(warnings, 0, FACT("steal-differs"));
    if (!runs_agree(before, after, "name"))
        notices_add(warnings, 0, FACT("names-differ"));
    if (!runs_agree(before, after, "processors"))
        notices_add(warnings, 0, FACT("processors-differ"));
    return value_warnings(NULL, warnings);
}

json_t *comparison_json(const struct comparison *comparison, json_t *before, json_t *after)
{
    json_t *warnings = warnings_json(comparison, before, after);
    json_t *document = json_pack(
        "{ss sb so so sI sO sO so so}", "change", change_names[comparison->change], "tested",
        comparison->tested, "warnings", value_column(warnings, "text"), "warning_details", warnings,
        "block_ns", (json_int_t)comparison->contrasts.block_ns, "before", json_array_get(before, 0),
        "after", json_array_get(after, 0), "before_runs", before, "after_runs", after);
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        json_object_set_new(document, groups[group].key, json_array());
    const GArray *all = comparison->contrasts.all;
    for (size_t i = 0; i < all->len; i++) {
        const struct contrast *contrast = &g_array_index(all, struct contrast, i);
        json_array_append_new(json_object_get(document, groups[contrast->group].key),
                              contrast_json(contrast));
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
                   ? "on one side only"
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

static void print_run(struct text *text, const char *lead, const json_t *run)
{
    const json_t *recording = json_object_get(run, "recording");
    const json_t *first = json_array_get(json_object_get(run, "findings"), 0);
    const char *name = member_text(recording, "name");
    text_paragraph(
        text, STYLE_PLAIN, lead, "%s (%s, %s). %s", member_text(run, "file"),
        name ? name : "no name",
        words_duration(member_integer(recording, "end_ns") - member_integer(recording, "start_ns"))
            .text,
        first                                                     ? member_text(first, "headline")
        : json_array_size(json_object_get(recording, "examined")) ? "Nothing was found."
                                                                  : "Nothing could be examined.");
}

static void print_side(struct text *text, const char *lead, const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        print_run(text, i == 0 ? lead : "        ", json_array_get(runs, i));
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

static void print_verdict(struct text *text, const json_t *document)
{
    static const char *const verdicts[] = {
        [CHANGE_UNKNOWN] = "Cannot tell: the runs were not measured alike, or not for long enough.",
        [CHANGE_NOISE] = "No change: every difference is within the noise.",
        [CHANGE_BETTER] = "Better.",
        [CHANGE_WORSE] = "Worse.",
        [CHANGE_MIXED] = "Better in some figures, and worse in others.",
        [CHANGE_MOVED] = "The work is different, but no change in stalls is proven.",
    };
    g_autoptr(GString) changes = g_string_new(NULL);
    if (!describe_changes(changes, document, GROUP_KINDS, " Time in each second:", SIZE_MAX) &&
        !describe_changes(changes, document, GROUP_QUANTILES, " Lengths:", 2))
        describe_changes(changes, document, GROUP_CURVES, " Minimum utilization:", 2);
    enum change change = change_of(document);
    bool doubts = has_doubts(document);
    text_paragraph(text, STYLE_STRONG, "", "%s%s",
                   change == CHANGE_NOISE && doubts ? "No change is proven." : verdicts[change],
                   changes->str);
    const char *doubt =
        doubts ? "What is marked 'noise?' differs enough to matter, but may be chance. " : "";
    if (!json_is_true(json_object_get(document, "tested")))
        text_paragraph(text, STYLE_PLAIN, "",
                       "%sSo few runs show only gross changes. For smaller ones, record five or "
                       "more a side, in turns, and compare BEFORE... --vs AFTER...",
                       doubt);
    else if (doubts)
        text_paragraph(text, STYLE_PLAIN, "", "%sMore runs would settle it.", doubt);
}

void comparison_print(struct text *text, const json_t *document)
{
    print_verdict(text, document);
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(document, "warnings"), i, warning)
        text_paragraph(text, STYLE_PLAIN, "Warning: ", "%s", json_string_value(warning));

    text_gap(text);
    print_side(text, "Before: ", json_object_get(document, "before_runs"));
    print_side(text, "After:  ", json_object_get(document, "after_runs"));
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        print_group(text, group, json_object_get(document, groups[group].key));
    text_gap(text);
    text_paragraph(
        text, STYLE_FAINT, "",
        "The runs were cut into blocks of %s and judged by those, so their lengths do not "
        "matter. Their loads do: they should be alike.",
        words_duration(member_integer(document, "block_ns")).text);
}
