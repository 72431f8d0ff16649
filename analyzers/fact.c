#include "analyzers/fact.h"

#include <math.h>

static struct fact *fact_of(const char *code, const struct fact_figure *figures, size_t count)
{
    struct fact *fact = g_rc_box_alloc(sizeof *fact + count * sizeof *figures);
    *fact = (struct fact){code, count};
    memcpy(fact->figures, figures, count * sizeof *figures);
    return fact;
}

struct fact *fact_new(const char *code, const struct fact_figure *figures)
{
    size_t count = 0;
    while (figures[count].name)
        count++;
    return fact_of(code, figures, count);
}

struct fact *fact_ref(const struct fact *fact)
{
    return fact ? g_rc_box_acquire((void *)fact) : NULL;
}

static void fact_clear(void *data)
{
    struct fact *fact = data;
    for (size_t i = 0; i < fact->figure_count; i++)
        if (fact->figures[i].type == FIGURE_FACTS && fact->figures[i].facts)
            g_ptr_array_unref(fact->figures[i].facts);
}

void fact_unref(struct fact *fact)
{
    if (fact)
        g_rc_box_release_full(fact, fact_clear);
}

GPtrArray *facts_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)fact_unref);
}

GPtrArray *facts_of_one(struct fact *fact)
{
    GPtrArray *facts = facts_new();
    if (fact)
        g_ptr_array_add(facts, fact);
    return facts;
}

const struct fact_figure *fact_find(const struct fact *fact, const char *name)
{
    for (size_t i = 0; i < fact->figure_count; i++)
        if (g_str_equal(fact->figures[i].name, name))
            return &fact->figures[i];
    return NULL;
}

bool figure_is_known(const struct fact_figure *figure)
{
    if (!figure)
        return false;
    switch (figure->type) {
    case FIGURE_SHARE:
    case FIGURE_NUMBER:
    case FIGURE_MEASURE:
        return isfinite(figure->real);
    case FIGURE_ADDRESS:
    case FIGURE_FLAG:
    case FIGURE_STACK:
        return figure->integer != 0;
    case FIGURE_TEXT:
        return figure->text;
    case FIGURE_FACTS:
        return figure->facts && figure->facts->len > 0;
    default:
        return figure->integer != NONE;
    }
}

double figure_real(const struct fact_figure *figure)
{
    if (figure->type == FIGURE_SHARE)
        return figure->whole > 0 ? figure->real / figure->whole : 0;
    g_assert(figure->type == FIGURE_NUMBER || figure->type == FIGURE_MEASURE);
    return figure->real;
}

struct fact *fact_sum(const struct fact *lead, const struct fact *other)
{
    struct fact *sum = fact_of(lead->code, lead->figures, lead->figure_count);
    for (size_t i = 0; i < sum->figure_count; i++) {
        struct fact_figure *figure = &sum->figures[i];
        const struct fact_figure *more = fact_find(other, figure->name);
        if (figure->type == FIGURE_FACTS && figure->facts)
            g_ptr_array_ref(figure->facts);
        if (figure->type > FIGURE_SHARE || !figure_is_known(more))
            continue;
        if (!figure_is_known(figure)) {
            *figure = *more;
        } else if (figure->type == FIGURE_SHARE) {
            figure->real += more->real;
            figure->whole += more->whole;
        } else {
            figure->integer += more->integer;
        }
    }
    return sum;
}

static bool figure_equal(const struct fact_figure *a, const struct fact_figure *b)
{
    if (!figure_is_known(a) || !figure_is_known(b))
        return figure_is_known(a) == figure_is_known(b);
    switch (a->type) {
    case FIGURE_SHARE:
    case FIGURE_NUMBER:
    case FIGURE_MEASURE:
        return figure_real(a) == figure_real(b);
    case FIGURE_TEXT:
        return g_str_equal(a->text, b->text);
    case FIGURE_FACTS:
        for (guint i = 0; i < MIN(a->facts->len, b->facts->len); i++)
            if (!fact_equal(a->facts->pdata[i], b->facts->pdata[i]))
                return false;
        return a->facts->len == b->facts->len;
    default:
        return a->integer == b->integer;
    }
}

bool fact_equal(const struct fact *a, const struct fact *b)
{
    bool equal = g_str_equal(a->code, b->code) && a->figure_count == b->figure_count;
    for (size_t i = 0; equal && i < a->figure_count; i++)
        equal = figure_equal(&a->figures[i], fact_find(b, a->figures[i].name));
    return equal;
}
