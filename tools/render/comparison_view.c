#include "tools/render/comparison_view.h"

#include "tools/render/comparison.h"

#include <math.h>

#define SYMBOL_ROWS 12

static const struct {
    const char *heading, *first_column;
} groups[GROUP_COUNT] = {
    [GROUP_CURVES] = {"Minimum utilization", "curve and window"},
    [GROUP_QUANTILES] = {"Lengths of requests, spikes, pauses and waits for locks", ""},
    [GROUP_KINDS] = {"Time by kind, in each second", ""},
    [GROUP_SYMBOLS] = {"Functions that moved, in each second", "time in"},
};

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
    const char *name = member_text(row, comparison_keys[group].name), *of = member_text(row, "of");
    if (group == GROUP_CURVES)
        return g_strjoin(" ", name, words_window(member_integer(row, "window_ns")).text, NULL);
    return group == GROUP_QUANTILES ? g_strjoin(" ", of, name, NULL) : g_strdup(of ? of : name);
}

static json_t *row_view(enum contrast_group group, const json_t *row)
{
    g_autofree char *title = row_title(group, row);
    json_t *view = json_pack("{ss ss ss sO*}", "title", title, "change", member_text(row, "change"),
                             "words", change_words(row), "symbol", json_object_get(row, "symbol"));
    static const char *const figures[] = {"before", "after", "block_before", "block_after"};
    for (size_t i = 0; i < (group < GROUP_KINDS ? 4 : 2); i++)
        json_object_set_new(view, figures[i],
                            json_string(figure_words(group, row, figures[i]).text));
    return view;
}

static json_t *group_view(enum contrast_group group, const json_t *rows)
{
    json_t *views = json_array();
    size_t shown = MIN(json_array_size(rows), group == GROUP_SYMBOLS ? SYMBOL_ROWS : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        const json_t *row = json_array_get(rows, i);
        if (group != GROUP_KINDS || member_real(row, "before") > 0 || member_real(row, "after") > 0)
            json_array_append_new(views, row_view(group, row));
    }
    return json_pack("{ss ss sb so sI}", "heading", groups[group].heading, "first_column",
                     groups[group].first_column, "has_blocks", group < GROUP_KINDS, "rows", views,
                     "more", (json_int_t)(json_array_size(rows) - shown));
}

static json_t *side_view(const json_t *runs)
{
    json_t *lines = json_array();
    size_t i;
    const json_t *run;
    json_array_foreach (runs, i, run) {
        const json_t *recording = json_object_get(run, "recording");
        const json_t *first = json_array_get(json_object_get(run, "findings"), 0);
        int64_t length_ns =
            member_integer(recording, "end_ns") - member_integer(recording, "start_ns");
        bool examined = json_array_size(json_object_get(recording, "examined")) > 0;
        json_array_append_new(lines, json_sprintf("%s (%s, %s). %s", member_text(run, "file"),
                                                  member_text(recording, "name") ?: "no name",
                                                  words_duration(length_ns).text,
                                                  first      ? member_text(first, "headline")
                                                  : examined ? "Nothing was found."
                                                             : "Nothing could be examined."));
    }
    return lines;
}

// A sentence on up to `limit` rows of the group that changed. Returns whether there were any.
static bool describe_changes(GString *sentence, const json_t *document, enum contrast_group group,
                             const char *lead, size_t limit)
{
    size_t i, count = 0;
    const json_t *row;
    json_array_foreach (json_object_get(document, comparison_keys[group].list), i, row) {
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
        json_array_foreach (json_object_get(document, comparison_keys[group].list), i, row)
            if (json_is_true(json_object_get(row, "doubtful")))
                return true;
    return false;
}

static json_t *verdict_view(const json_t *document)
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
    return json_sprintf("%s%s",
                        change == CHANGE_NOISE && has_doubts(document) ? "No change is proven."
                                                                       : verdicts[change],
                        changes->str);
}

static json_t *advice_view(const json_t *document)
{
    bool doubts = has_doubts(document);
    const char *doubt =
        doubts ? "What is marked 'noise?' differs enough to matter, but may be chance. " : "";
    if (!json_is_true(json_object_get(document, "tested")))
        return json_sprintf(
            "%sSo few runs show only gross changes. For smaller ones, record five or "
            "more a side, in turns, and compare BEFORE... --vs AFTER...",
            doubt);
    return doubts ? json_sprintf("%sMore runs would settle it.", doubt) : json_null();
}

json_t *comparison_view(const json_t *document)
{
    json_t *tables = json_array();
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++) {
        const json_t *rows = json_object_get(document, comparison_keys[group].list);
        if (json_array_size(rows) > 0)
            json_array_append_new(tables, group_view(group, rows));
    }
    const struct member members[] = {
        {"change", json_incref(json_object_get(document, "change"))},
        {"verdict", verdict_view(document)},
        {"advice", advice_view(document)},
        {"warnings", json_incref(json_object_get(document, "warnings"))},
        {"before", side_view(json_object_get(document, "before_runs"))},
        {"after", side_view(json_object_get(document, "after_runs"))},
        {"tables", tables},
        {"method",
         json_sprintf(
             "The runs were cut into blocks of %s and judged by those, so their lengths do "
             "not matter. Their loads do: they should be alike.",
             words_duration(member_integer(document, "block_ns")).text)},
    };
    return value_object(members, G_N_ELEMENTS(members));
}

static void print_row(struct text *text, const json_t *row)
{
    const char *words = member_text(row, "words");
    g_autofree char *last = member_text(row, "symbol")
                                ? g_strdup_printf("%-7s %s", words, member_text(row, "symbol"))
                            : member_text(row, "block_before")
                                ? g_strdup_printf("%8s %8s  %s", member_text(row, "block_before"),
                                                  member_text(row, "block_after"), words)
                                : g_strdup(words);
    enum change change = change_of(row);
    text_row(text,
             change == CHANGE_WORSE   ? STYLE_ALERT
             : change <= CHANGE_NOISE ? STYLE_FAINT
                                      : STYLE_PLAIN,
             "%-19s %8s %8s  %s", member_text(row, "title"), member_text(row, "before"),
             member_text(row, "after"), last);
}

static void print_table(struct text *text, const json_t *table)
{
    text_heading(text, "%s", member_text(table, "heading"));
    text_row(text, STYLE_FAINT, "%-19s %8s %8s%s", member_text(table, "first_column"), "before",
             "after",
             json_is_true(json_object_get(table, "has_blocks")) ? "   in a typical block" : "");
    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(table, "rows"), i, row)
        print_row(text, row);
    if (member_integer(table, "more") > 0)
        text_row(text, STYLE_FAINT, "and %" G_GINT64_FORMAT " more, in --format json",
                 member_integer(table, "more"));
}

void comparison_print(struct text *text, const json_t *view)
{
    text_paragraph(text, STYLE_STRONG, "", "%s", member_text(view, "verdict"));
    if (member_text(view, "advice"))
        text_paragraph(text, STYLE_PLAIN, "", "%s", member_text(view, "advice"));
    size_t i;
    const json_t *value;
    json_array_foreach (json_object_get(view, "warnings"), i, value)
        text_paragraph(text, STYLE_PLAIN, "Warning: ", "%s", json_string_value(value));

    text_gap(text);
    json_array_foreach (json_object_get(view, "before"), i, value)
        text_paragraph(text, STYLE_PLAIN, i ? "        " : "Before: ", "%s",
                       json_string_value(value));
    json_array_foreach (json_object_get(view, "after"), i, value)
        text_paragraph(text, STYLE_PLAIN, i ? "        " : "After:  ", "%s",
                       json_string_value(value));
    json_array_foreach (json_object_get(view, "tables"), i, value)
        print_table(text, value);
    text_gap(text);
    text_paragraph(text, STYLE_FAINT, "", "%s", member_text(view, "method"));
}
