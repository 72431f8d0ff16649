#include "tools/render/comparison.h"

#include "tools/render/fact_values.h"
#include "tools/sections.h"

#include <math.h>

const struct comparison_keys comparison_keys[GROUP_COUNT] = {
    [GROUP_CURVES] = {"curves", "curve"},
    [GROUP_QUANTILES] = {"quantiles", "quantile"},
    [GROUP_KINDS] = {"kinds", "kind"},
    [GROUP_SYMBOLS] = {"symbols", "symbol"},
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
    json_t *row = json_pack("{so}", comparison_keys[group].name, value_text(contrast->name));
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

static json_t *side_json(const struct compared_run *runs, size_t count)
{
    json_t *side = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *run = sections_build(verdict_leader(runs[i].service), "recording,findings");
        json_object_set_new(run, "file", value_text(runs[i].file));
        json_array_append_new(side, run);
    }
    return side;
}

json_t *comparison_json(const struct compared_run *runs, const size_t counts[SIDE_COUNT])
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    for (size_t i = 0; i < counts[SIDE_BEFORE] + counts[SIDE_AFTER]; i++)
        g_ptr_array_add(subjects, runs[i].service->subject);
    g_autoptr(Comparison) comparison = comparison_new((struct analysis **)subjects->pdata, counts);
    json_t *before = side_json(runs, counts[SIDE_BEFORE]);
    json_t *after = side_json(runs + counts[SIDE_BEFORE], counts[SIDE_AFTER]);
    json_t *warnings = warnings_json(comparison, before, after);
    json_t *document = json_pack(
        "{ss sb so so sI sO sO so so}", "change", change_names[comparison->change], "tested",
        comparison->tested, "warnings", value_column(warnings, "text"), "warning_details", warnings,
        "block_ns", (json_int_t)comparison->contrasts.block_ns, "before", json_array_get(before, 0),
        "after", json_array_get(after, 0), "before_runs", before, "after_runs", after);
    for (enum contrast_group group = 0; group < GROUP_COUNT; group++)
        json_object_set_new(document, comparison_keys[group].list, json_array());
    const GArray *all = comparison->contrasts.all;
    for (size_t i = 0; i < all->len; i++) {
        const struct contrast *contrast = &g_array_index(all, struct contrast, i);
        json_array_append_new(json_object_get(document, comparison_keys[contrast->group].list),
                              contrast_json(contrast));
    }
    return document;
}
