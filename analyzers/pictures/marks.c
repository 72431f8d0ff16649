#include "analyzers/pictures/marks.h"

#include "analyzers/pictures/focus.h"

#include <math.h>

#define BISECTIONS 12

struct mark_series *mark_series_new(uint32_t graph, uint32_t process_id, uint32_t thread_id)
{
    struct mark_series *series = g_new(struct mark_series, 1);
    *series = (struct mark_series){graph, process_id, thread_id,
                                   g_array_new(false, false, sizeof(struct mark))};
    return series;
}

void mark_series_free(struct mark_series *series)
{
    if (!series)
        return;
    g_array_unref(series->marks);
    g_free(series);
}

double mark_series_ns(const struct mark_series *series)
{
    double ns = 0;
    for (size_t i = 0; i < series->marks->len; i++)
        ns += (double)g_array_index(series->marks, struct mark, i).ns;
    return ns;
}

// For each series, the time that one mark would stand for if its graph had only one.
static double *full_quanta(const GPtrArray *all)
{
    uint32_t graphs = 0;
    for (guint i = 0; i < all->len; i++)
        graphs = MAX(graphs, ((struct mark_series *)all->pdata[i])->graph + 1);
    g_autofree double *sums = g_new0(double, graphs + 1);
    double *quanta = g_new0(double, all->len + 1);
    for (guint i = 0; i < all->len; i++)
        sums[((struct mark_series *)all->pdata[i])->graph] += quanta[i] =
            sqrt(mark_series_ns(all->pdata[i]));
    for (guint i = 0; i < all->len; i++)
        quanta[i] *= sums[((struct mark_series *)all->pdata[i])->graph];
    return quanta;
}

// Returns how many marks are left if each is to stand for at least `quantum_ns`. It changes them
// only if it is given `random`.
static size_t thin(struct mark_series *series, const GArray *focus, double quantum_ns,
                   GRand *random)
{
    struct mark *marks = (struct mark *)series->marks->data, drawn = {0};
    size_t count = 0;
    int64_t group_ns = 0;
    for (size_t i = 0; i < series->marks->len; i++) {
        struct mark mark = marks[i];
        if ((double)mark.ns < quantum_ns && focus_find(focus, mark.span) == focus->len) {
            group_ns += mark.ns;
            if (random && g_rand_double(random) * (double)group_ns <= (double)mark.ns)
                drawn = mark;
            if ((double)group_ns < quantum_ns)
                continue;
            mark = (struct mark){drawn.span, group_ns, drawn.id};
            group_ns = 0;
        }
        if (random)
            marks[count] = mark;
        count++;
    }
    if (random && group_ns > 0)
        marks[count] = (struct mark){drawn.span, group_ns, drawn.id};
    return count + (group_ns > 0);
}

// The greatest number of marks for each graph, to about 1%, that leaves `limit` or fewer.
static double fitting_share(GPtrArray *all, const GArray *focus, const double *quanta, size_t limit)
{
    double low = 0, high = 40; // powers of two
    for (int round = 0; round < BISECTIONS; round++) {
        double middle = (low + high) / 2;
        size_t count = 0;
        for (guint i = 0; i < all->len && count <= limit; i++)
            count += thin(all->pdata[i], focus, quanta[i] / exp2(middle), NULL);
        *(count <= limit ? &low : &high) = middle;
    }
    return exp2(low);
}

GArray *marks_thin(GPtrArray *all, const GArray *landmarks, size_t limit)
{
    g_autoptr(GArray) spans = spans_new();
    for (guint i = 0; i < all->len; i++) {
        GArray *marks = ((struct mark_series *)all->pdata[i])->marks;
        g_array_sort(marks, time_compare);
        for (size_t n = 0; n < marks->len; n++)
            g_array_append_val(spans, g_array_index(marks, struct mark, n).span);
    }
    GArray *focus = focus_choose(landmarks, spans, spans->len <= limit ? SIZE_MAX : limit / 2);
    if (spans->len <= limit)
        return focus;

    g_autofree double *quanta = full_quanta(all);
    double share = fitting_share(all, focus, quanta, limit);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint i = 0; i < all->len; i++) {
        struct mark_series *series = all->pdata[i];
        size_t count = thin(series, focus, quanta[i] / share, random);
        series->thinned |= count < series->marks->len;
        g_array_set_size(series->marks, count);
        g_array_sort(series->marks, time_compare);
    }
    return focus;
}
