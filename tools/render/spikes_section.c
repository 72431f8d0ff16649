#include "tools/render/spike_values.h"
#include "tools/sections.h"

// A path is told by its greatest parts: at most so many, of at least this share.
enum { PARTS_SHOWN = 6 };
#define PART_SHARE 0.02

static json_t *build(struct analysis *analysis)
{
    const struct spikes *spikes = spikes_of(analysis);
    if (spikes->covered->len == 0 && spikes->list->len == 0)
        return json_null();
    g_autoptr(GPtrArray) longest =
        spikes_longest(analysis, analysis_top(analysis, spikes->list->len));
    json_t *list = json_array();
    for (guint i = 0; i < longest->len; i++)
        json_array_append_new(list, value_spike(analysis, longest->pdata[i]));
    return list;
}

static int64_t length_of(const json_t *entry)
{
    return member_integer(entry, "end_ns") - member_integer(entry, "start_ns");
}

// The steps of one thread in one state and place, added up.
struct part {
    int64_t ns;
    const char *words;
};

static int compare_parts(const void *left, const void *right)
{
    return time_compare(*(struct part *const *)right, *(struct part *const *)left);
}

// "thread 12 (psql) asleep on timer".
static char *step_words(const json_t *step)
{
    const char *state = member_text(step, "state"), *on = member_text(step, "on"),
               *name = member_text(step, "name");
    if (!state)
        return g_strdup("[unattributed]");
    const char *link = g_strcmp0(on, "pause") == 0      ? " in a "
                       : g_str_equal(state, "runnable") ? " behind "
                                                        : " on ";
    if (member_integer(step, "tid") == NONE)
        return g_strdup_printf("the program %s%s%s", state, on ? link : "", on ? on : "");
    return g_strdup_printf("thread %" G_GINT64_FORMAT " (%s) %s%s%s", member_integer(step, "tid"),
                           name ? name : "?", state, on ? link : "", on ? on : "");
}

static void print_path(struct text *text, const json_t *spike)
{
    const json_t *path = json_object_get(spike, "path");
    g_autoptr(GHashTable) by_words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(path); i++) {
        const json_t *step = json_array_get(path, i);
        g_autofree char *doing = step_words(step);
        const char *where = member_text(step, "where");
        g_autofree char *words = g_strconcat(doing, where ? " in " : NULL, where, NULL);
        struct part *part = g_hash_table_lookup(by_words, words);
        if (!part) {
            g_ptr_array_add(parts, part = g_memdup2(&(struct part){0, words}, sizeof *part));
            g_hash_table_insert(by_words, g_steal_pointer(&words), part);
        }
        part->ns += length_of(step);
    }
    g_ptr_array_sort(parts, compare_parts);
    for (guint i = 0; i < MIN(parts->len, PARTS_SHOWN); i++) {
        const struct part *part = parts->pdata[i];
        if (part->ns < PART_SHARE * length_of(spike))
            break;
        g_autofree char *lead = g_strdup_printf("      %9s  ", words_duration(part->ns).text);
        text_paragraph(text, STYLE_PLAIN, lead, "%s", part->words);
    }
}

static void print(struct text *text, const json_t *spikes)
{
    if (json_array_size(spikes) == 0) {
        if (text->rows == SIZE_MAX)
            text_heading(text, "No spikes.");
        return;
    }
    int width = MAX(9, (int)strlen(words_instant(text->clock, text->clock.origin_ns).text));
    text_heading(text, "Spikes, longest first");
    text_row(text, STYLE_FAINT, "  %*s %9s %8s  %s", width, "at", "length", "requests", "cause");
    for (size_t i = 0; i < text_rows(text, spikes); i++) {
        const json_t *spike = json_array_get(spikes, i);
        int64_t requests = member_integer(spike, "requests");
        text_row(text, STYLE_PLAIN, "  %*s %9s %8s  %s%s", width,
                 words_instant(text->clock, member_integer(spike, "start_ns")).text,
                 words_duration(length_of(spike)).text,
                 requests == NONE ? "-" : words_measure(UNIT_NUMBER, (double)requests).text,
                 member_text(json_object_get(spike, "cause"), "text"),
                 json_is_true(json_object_get(spike, "goes_on")) ? " (not ended)" : "");
        if (text->rows == SIZE_MAX)
            print_path(text, spike);
    }
}

const struct section spikes_section = {.name = "spikes", .build = build, .print = print};
